// The client of the management API. The types in the namespace API come from openapi.json; see hack/js/api.d.ts.

/** @typedef {Record<string, string | number | null | undefined>} Query */
/** @typedef {API.BulkRequest | API.QuarantineJob} Job */

/** An error response of the API. The status is 0 if there was no response. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/**
 * Saves the key of `hookjet console` for all tabs. The key is valid only while that command runs.
 * @param {string} key
 */
export const saveKey = (key) => localStorage.setItem('key', key);

/**
 * Saves a pasted Kubernetes token for this tab only.
 * @param {string} token
 */
export const saveToken = (token) => sessionStorage.setItem('token', token);

/**
 * Encodes a query string. It leaves out empty values, because the API rejects them.
 * @param {Query} query
 */
export const encodeQuery = (query) =>
  new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))).toString();

/**
 * Sends a request with the saved credential, and throws a Problem if it fails.
 * @param {string} path @param {RequestInit} options
 */
async function request(path, options) {
  const credential = sessionStorage.getItem('token') ?? localStorage.getItem('key');
  const headers = new Headers(credential ? {Authorization: `Bearer ${credential}`} : {});
  const response = await fetch(`api/v1/${path}`, {...options, headers}).catch((error) => {
    throw error.name === 'AbortError' ? error : new Problem(0, 'hookjet does not respond');
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Problem(response.status, body.detail ?? body.message ?? response.statusText);
}

/**
 * Yields each line of an NDJSON response as it arrives.
 * @param {Promise<Response>} response
 */
async function* readLines(response) {
  const {body} = await response;
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partialLine + chunk.value).split('\n');
    partialLine = lines.pop() ?? '';
    for (const line of lines) yield JSON.parse(line);
  }
}

/**
 * Returns a client for the paths below a prefix. The signal cancels every call except a bulk operation, which has its own signal.
 * @param {string} prefix @param {AbortSignal} signal
 */
export function createClient(prefix, signal) {
  /** @param {string} path @param {Query} query */
  const get = (path, query = {}) => request(`${prefix}${path}?${encodeQuery(query)}`, {signal});
  /** @param {string} path @param {Job} body @param {AbortSignal} signal */
  const post = (path, body, signal) => request(prefix + path, {method: 'POST', body: JSON.stringify(body), signal});
  return {
    /** @param {string} path @param {Query} [query] */
    get: async (path, query) => (await get(path, query)).json(),
    /**
     * Returns the items of the first page, which is as large as possible by default.
     * @param {string} path @param {Query} [query]
     */
    list: async (path, query) => (await (await get(path, {limit: 5000, ...query})).json()).items,
    /** @param {string} path */
    blob: async (path) => (await get(path)).blob(),
    /** @param {Query} query @returns {AsyncGenerator<API.Batch>} */
    tail: (query) => readLines(get('events/tail', query)),
    /** @param {string} path @param {Job} body @returns {Promise<API.BulkProgress>} */
    dryRun: async (path, body) => (await post(path, {...body, dryRun: true}, signal)).json(),
    /** @param {string} path @param {Job} body @param {AbortSignal} stop @returns {AsyncGenerator<API.BulkProgress>} */
    bulk: (path, body, stop) => readLines(post(path, body, stop)),
  };
}
