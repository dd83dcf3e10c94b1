// The quarantine: each endpoint's usage, the list of requests, and the detail of one request.
import {bulkButton} from '../lib/bulk.js';
import * as ui from '../lib/components.js';
import {h, render} from '../lib/dom.js';
import {bytes, plural, sentence} from '../lib/format.js';
import {navigate} from '../lib/page.js';
import {payloadCards} from '../lib/payload.js';

/** @import {Column} from '../lib/components.js' */
/** @import {Page} from '../lib/page.js' */

const reasons = {
  bad_signature: 'The signature matches no secret of the endpoint.',
  missing_signature: "The request has no signature of the kind that the endpoint's secrets need.",
  secret_missing: "The endpoint's Secret was missing or unusable.",
  malformed_event: 'The request is authentic, but its event failed spec.require.',
};

/** @param {API.QuarantinedRequest} request */
const sender = ({from, sender}) => [h('span.mono.dim', from), ' ', ui.badge(sender, sender === 'known' ? 'warn' : 'plain')];

/** @param {Page} page @returns {Column<API.QuarantinedRequest>[]} */
export const quarantineColumns = (page) => [
  ['Request', ({sequence}) => h('a.mono', {href: page.link(['quarantine', sequence])}, `#${sequence}`)],
  ['Claimed id', ({claimedID}) => h('span.mono', claimedID)],
  ['Claimed type', ({claimedType}) => claimedType],
  ['Endpoint', ({endpoint}) => endpoint],
  ['Reason', ({reason}) => h('code', reason)],
  ['Sender', sender],
  ['Received', ({time}) => ui.timestamp(time), 'number'],
];

/** @param {Page} page @param {API.QuarantineUsage[]} usages */
const ofSelectedEndpoint = ({query}, usages) => usages.filter(({endpoint}) => !query.endpoint || endpoint === query.endpoint);

/**
 * Returns a warning for each endpoint that has quarantined requests of known senders. Requests of strangers need no attention.
 * @param {Page} page @param {API.QuarantineUsage[]} usages
 */
export function quarantineBanners(page, usages) {
  const affected = ofSelectedEndpoint(page, usages).filter(({known}) => known.requests > 0);
  return affected.slice(0, 5).map(({endpoint, known}) => {
    const link = h(
      'a',
      {href: page.link(['quarantine'], {endpoint, sender: 'known'})},
      `${plural(known.requests, 'request')} of known senders`,
    );
    const advice = known.full
      ? 'Its share is full, so further requests are not kept.'
      : 'Its Secret or its rule spec.require may be wrong.';
    return h(`p.banner.${known.full ? 'bad' : 'warn'}`, h('b', endpoint), ' has ', link, ' in the quarantine. ', advice);
  });
}

/** @param {API.SenderUsage} usage */
const senderUsage = ({requests, bytes: size, full}) => [
  plural(requests, 'request'),
  h('span.dim', `, ${bytes(size)} `),
  full && ui.badge('full', 'bad'),
];

/** @param {Page} page @param {API.QuarantineUsage[]} usages */
function usageCard(page, usages) {
  /** @type {Column<API.QuarantineUsage>[]} */
  const columns = [
    ['Endpoint', ({endpoint}) => h('a', {href: page.link(['quarantine'], {endpoint})}, endpoint)],
    ['Known senders', ({known}) => senderUsage(known)],
    ['Strangers', ({strangers}) => senderUsage(strangers)],
    ['Share', ({shareBytes, detail}) => (detail ? h('span.dim', `Keeps no new requests, because ${detail}`) : bytes(shareBytes)), 'wide'],
  ];
  // Without a selected endpoint, the card leaves out the endpoints about which there is nothing to say.
  const shown = ofSelectedEndpoint(page, usages).filter(
    ({known, strangers, detail}) => page.query.endpoint || detail || known.requests + strangers.requests > 0 || strangers.full,
  );
  const note =
    'A full share takes no new requests of those senders, and evicts nothing. For strangers, it may be full for only some networks.';
  return (
    shown.length > 0 && ui.card('Usage', [ui.table(columns, shown), shown.some(({strangers}) => strangers.full) && h('p.more.dim', note)])
  );
}

/** @param {Page} page @param {API.QuarantineJob} job @param {string} scope */
const jobButtons = (page, job, scope) => [
  bulkButton(page, 'discardQuarantined', 'Discard', job, {scope, path: 'quarantine/discard'}),
  bulkButton(page, 'retryQuarantined', 'Retry', job, {scope, path: 'quarantine/retry', primary: true}),
];

/** @param {Page} page */
export async function quarantinePage(page) {
  const {endpoint, reason, sender, id, since, until} = page.query;
  const filters = Object.entries({endpoint, reason, sender, since: ui.toUTC(since), until: ui.toUTC(until)}).filter(([, value]) => value);
  const filter = Object.fromEntries(filters);
  const isFiltered = filters.length > 0 || Boolean(id);
  const whenEmpty = isFiltered
    ? ui.emptyState('No requests match', 'A request leaves the quarantine when it verifies, is discarded, or is too old.')
    : ui.emptyState('The quarantine is empty', 'A request is kept here if its signature matches no secret, or if it fails spec.require.');
  const [usage, list] = [h('div.stack'), h('div')];
  await Promise.all([
    page.poll(5000, async () => render(usage, usageCard(page, await page.api.list('quarantine/usage')))),
    page.loadOnChange(async () => {
      list.replaceChildren(await ui.pagedTable(page, 'quarantine', {...filter, id}, quarantineColumns(page), whenEmpty));
    }),
  ]);
  // The selected endpoint is always an option, also if it is deleted or the user may not list endpoints.
  const endpoints = [...new Set([...(await page.endpoints()).map(({name}) => name), ...(endpoint ? [endpoint] : [])])];
  const fields = [
    ui.field('Endpoint', ui.selectFilter('endpoint', endpoints, endpoint)),
    ui.field('Sender', ui.selectFilter('sender', ['known', 'stranger'], sender)),
    ui.field('Reason', ui.selectFilter('reason', Object.keys(reasons), reason)),
    ui.field('Claimed id', h('input', {name: 'id', value: id, size: 10, spellcheck: 'false'})),
    ui.timeFields(page),
  ];
  const scope = isFiltered ? 'all requests that match the filters, including those that are not shown' : 'the whole quarantine';
  const note = 'Requests that did not verify, newest first. hookjet verifies them again whenever an endpoint or its Secret changes.';
  return [
    ui.heading('Quarantine', note, jobButtons(page, {...filter, ...(id && {ids: [id]})}, scope)),
    usage,
    ui.filterForm(page, fields),
    ui.card(null, list),
  ];
}

/** @param {Page} page @param {string} sequence */
export async function quarantinedRequestPage(page, sequence) {
  const path = `quarantine/${encodeURIComponent(sequence)}`;
  /** @type {API.QuarantinedRequest} */
  const request = await page.api.get(path);
  const [payload, headers] = await payloadCards(page, path);
  const listLink = page.link(['quarantine']);
  const openListIfDeleted = () => page.api.get(path).catch((error) => error.status === 404 && navigate(listLink));
  addEventListener('changed', openListIfDeleted, {signal: page.signal});
  const details = ui.definitionList([
    ['Endpoint', h('a', {href: page.link(['quarantine'], {endpoint: request.endpoint})}, request.endpoint)],
    ['Claimed id', request.claimedID && h('code', request.claimedID)],
    ['Claimed type', request.claimedType],
    ['Sender', sender(request)],
    ['Received', ui.timestamp(request.time)],
  ]);
  const explanation = Object.entries(reasons).find(([reason]) => reason === request.reason)?.[1] ?? sentence(request.reason);
  const reason = ui.card(['Reason', ui.badge(request.reason, 'warn')], h('div.body', h('p', explanation)));
  const note = 'Anyone can send a request, so do not trust its content. Its signatures and tokens are hidden.';
  const buttons = jobButtons(page, {sequence: request.sequence}, `the request #${request.sequence}`);
  return [
    ui.heading(`Quarantined request #${request.sequence}`, note, buttons),
    h('div.split', h('div.stack', reason, payload), h('div.stack', ui.card('Details', h('div.body', details)), headers)),
  ];
}
