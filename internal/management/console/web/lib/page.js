// Navigation, the error banner, and the Page object that each page function receives. A page's URL is #/NAMESPACE/PATH?QUERY.
import {createClient, encodeQuery} from './api.js';
import {byId, render} from './dom.js';

/** @import {Query} from './api.js' */
/** @typedef {Awaited<ReturnType<typeof createPage>>} Page */
/** @typedef {{namespace: string, path: string[], query: Record<string, string>}} PageURL */
/** @typedef {() => Promise<unknown>} Task */

/** Parses the fragment of the browser's URL. @returns {PageURL} */
export function currentURL() {
  const [fullPath, search = ''] = location.hash.replace(/^#\/?/, '').split(/\?(.*)/);
  const [namespace, ...path] = fullPath.split('/').filter(Boolean);
  return {namespace, path, query: Object.fromEntries(new URLSearchParams(search))};
}

/** @param {string} namespace @param {(string | number)[]} path @param {Query} query */
export const linkTo = (namespace, path = [], query = {}) => `#/${[namespace, ...path].join('/')}?${encodeQuery(query)}`.replace(/\?$/, '');

/**
 * Opens a page. If the page is already open, it is loaded again.
 * @param {string} link
 */
export function navigate(link) {
  if (location.hash === link) dispatchEvent(new Event('hashchange'));
  else location.hash = link;
}

/** The task whose error the banner shows. @type {Task | undefined} */
let failedTask;

/**
 * Shows an error above the page. Without arguments, it hides the error.
 * @param {Error} [error] @param {Task} [task]
 */
export function setErrorBanner(error, task) {
  failedTask = task;
  byId('error').hidden = !error;
  render(byId('error'), error?.message);
}

/**
 * Runs a task and shows its error in the banner. A success hides only an earlier error of the same task.
 * @param {Task} task
 */
const runTask = (task) =>
  task().then(
    () => task === failedTask && setErrorBanner(),
    (error) => error?.name !== 'AbortError' && setErrorBanner(error, task),
  );

/**
 * Returns a click handler that runs a task, and that ignores clicks while the task is running.
 * @param {Task} task
 */
export function clickHandler(task) {
  let running = false;
  return async () => {
    if (running) return;
    running = true;
    await runTask(task);
    running = false;
  };
}

/**
 * Creates the Page for a URL. The signal stops the page's requests and timers.
 * @param {PageURL} url @param {AbortSignal} signal
 */
export async function createPage(url, signal) {
  const api = createClient(`namespaces/${encodeURIComponent(url.namespace)}/`, signal);
  /** @type {API.Access} */
  const {user, permissions} = await api.get('access');
  /** @param {string} permission */
  const can = (permission) => permissions.includes(permission);

  /**
   * Calls load now, and again after each replay, retry or discard.
   * @param {Task} load
   */
  function loadOnChange(load) {
    addEventListener('changed', () => runTask(load), {signal});
    return load();
  }

  /**
   * Calls load repeatedly while the tab is visible, with a pause before each call.
   * @param {number} pauseMs @param {Task} load
   */
  function repeat(pauseMs, load) {
    setTimeout(async () => {
      if (signal.aborted) return;
      if (!document.hidden) await runTask(load);
      repeat(pauseMs, load);
    }, pauseMs);
  }

  return {
    ...url,
    api,
    user,
    signal,
    can,
    loadOnChange,
    repeat,
    /**
     * Combines loadOnChange and repeat.
     * @param {number} pauseMs @param {Task} load
     */
    poll: (pauseMs, load) => loadOnChange(load).then(() => repeat(pauseMs, load)),
    /** @param {(string | number)[]} path @param {Query} [query] */
    link: (path, query) => linkTo(url.namespace, path, query),
    /** Returns an empty list if the user may not list endpoints. @returns {Promise<API.Endpoint[]>} */
    endpoints: async () => (can('list webhookendpoints') ? api.list('endpoints') : []),
    /** Returns an empty list if the user may not list subscriptions. @returns {Promise<API.Subscription[]>} */
    subscriptions: async () => (can('list webhooksubscriptions') ? api.list('subscriptions') : []),
  };
}
