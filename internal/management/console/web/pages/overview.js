// The statistics of a namespace, of one endpoint or of one subscription.
import {chart, windows} from '../lib/chart.js';
import {badge, card, emptyState, heading, table, tile, toneOf} from '../lib/components.js';
import {h, render} from '../lib/dom.js';
import {binaryBytes, dateTime, millis, number, percent, plural} from '../lib/format.js';
import {quarantineBanners} from './quarantine.js';

/** @import {Column} from '../lib/components.js' */
/** @import {Page} from '../lib/page.js' */
/** @typedef {import('../lib/chart.js').Series<API.StatisticsInterval>} Series */
/** @typedef {import('../lib/chart.js').ChartOptions<API.StatisticsInterval>} ChartOptions */
/** @typedef {'requests' | 'attempts'} TrafficKind */

const results = {
  requests: ['stored', 'duplicate', 'ignored', 'handshake', 'malformed', 'rejected', 'refused'],
  attempts: ['delivered', 'retrying', 'dead', 'stale', 'filtered'],
};
const percentileTones = /** @type {const} */ ([
  ['p50', 'info'],
  ['p95', 'accent'],
  ['p99', 'warn'],
]);

/** @param {TrafficKind} kind @returns {ChartOptions} */
const rateByResult = (kind) => ({
  stacked: true,
  smallestMax: 0.2,
  series: results[kind].map((name) => ({name, tone: toneOf(name), value: (step) => (step[kind].results[name] ?? 0) / (step.seconds || 1)})),
});

/** @param {TrafficKind} kind @returns {ChartOptions} */
const latency = (kind) => ({
  format: millis,
  series: percentileTones.map(([name, tone]) => ({name, tone, value: (step) => step[kind].latencyMs?.[name]})),
});

/** @type {Series} */
const requestSuccess = {name: 'requests', tone: 'good', value: (step) => step.requests.successRate};
/** @type {Series} */
const attemptSuccess = {name: 'HTTP attempts', tone: 'accent', value: (step) => step.attempts.successRate};
/** @type {Series} */
const backlogSeries = {name: 'pending', tone: 'accent', value: (step) => step.pending};
/** @type {import('../lib/chart.js').Series<{end: string, seconds: number, deadLetters: number}>} */
export const deadLetterSeries = {name: 'dead letters', tone: 'bad', value: (step) => step.deadLetters};

/** @param {Page['query']} query */
function chartsFor({endpoint, subscription}) {
  /** @param {Series[]} series */
  const successRate = (...series) => chart('Success rate', {fixedMax: 1, format: percent, series});
  const requestRate = chart('Requests per second', rateByResult('requests'));
  const requestLatency = chart('Response time of the receivers', latency('requests'));
  const attemptRate = chart('HTTP attempts per second', rateByResult('attempts'));
  const attemptLatency = chart('Response time of the targets', latency('attempts'));
  if (endpoint) return [requestRate, successRate(requestSuccess), requestLatency];
  if (subscription) {
    const backlogs = [chart('Backlog', {series: [backlogSeries]}), chart('Dead letters', {series: [deadLetterSeries]})];
    return [attemptRate, successRate(attemptSuccess), attemptLatency, ...backlogs];
  }
  const backlog = chart('Backlog and dead letters', {series: [backlogSeries, deadLetterSeries]});
  return [requestRate, successRate(requestSuccess, attemptSuccess), requestLatency, attemptRate, attemptLatency, backlog];
}

/** @param {Page} page */
export async function overviewPage(page) {
  const {endpoint, subscription} = page.query;
  const window = page.query.window in windows ? page.query.window : '5m';
  const [tiles, problems, tables] = [h('div.tiles'), h('div.stack'), h('div.stack')];
  const charts = chartsFor(page.query);
  /** @param {Page['query']} query */
  const overviewLink = (query) => page.link([], {window, ...query});

  await page.poll(5000, async () => {
    /** @type {[API.Statistics, API.Endpoint[], API.Subscription[], API.QuarantineUsage[]]} */
    const [statistics, allEndpoints, allSubscriptions, usages] = await Promise.all([
      page.api.get('statistics', {window, endpoint, subscription}),
      page.endpoints(),
      page.subscriptions(),
      // The overview must also work while NATS is down. The page Quarantine shows the error.
      subscription ? [] : page.api.list('quarantine/usage').catch(() => []),
    ]);
    const endpoints = allEndpoints.filter((e) => !subscription && (!endpoint || e.name === endpoint));
    const subscriptions = allSubscriptions.filter(
      (s) => (!endpoint || s.endpoint === endpoint) && (!subscription || s.name === subscription),
    );
    const notReady = [...endpoints, ...subscriptions].filter(({ready}) => !ready).slice(0, 5);
    for (const {update} of charts) update(statistics, window);
    render(tiles, summaryTiles(statistics.total, subscription ? 'attempts' : 'requests', window, subscriptions));
    render(
      problems,
      notReady.map(({name, message}) => h('p.banner.bad', h('b', name, ' is not Ready: '), message)),
      quarantineBanners(page, usages),
    );
    render(
      tables,
      !subscription && endpointsCard(endpoints, statistics, overviewLink),
      subscriptionsCard(page, subscriptions, statistics, overviewLink),
      storageCard(endpoints),
    );
  });

  const windowLinks = Object.keys(windows).map((name) =>
    h('a', {href: overviewLink({endpoint, subscription, window: name}), 'aria-current': name === window && 'true'}, name),
  );
  const actions = [
    endpoint && h('a.button', {href: page.link(['events'], {endpoint})}, 'Events'),
    endpoint && h('a.button', {href: page.link(['requests'], {endpoint})}, 'Requests not stored'),
    endpoint && h('a.button', {href: page.link(['quarantine'], {endpoint})}, 'Quarantine'),
    subscription && h('a.button', {href: page.link(['dead-letters'], {subscription})}, 'Dead letters'),
    h('div.segments', windowLinks),
  ];
  const note = endpoint ? 'Endpoint' : subscription ? 'Subscription' : `All endpoints and subscriptions of ${page.namespace}`;
  const chartCards = charts.map(({element}) => element);
  return [heading(endpoint ?? subscription ?? 'Overview', note, actions), problems, tiles, h('div.charts', chartCards), tables];
}

/** @param {API.StatisticsInterval} total @param {TrafficKind} kind @param {string} window @param {API.Subscription[]} subscriptions */
function summaryTiles(total, kind, window, subscriptions) {
  const {count, successRate, latencyMs} = total[kind];
  /** @param {'pending' | 'retrying' | 'deadLetters'} field */
  const sum = (field) => subscriptions.reduce((result, subscription) => result + subscription[field], 0);
  const failing = subscriptions.filter(({deadLetters}) => deadLetters).length;
  return [
    tile(kind === 'attempts' ? 'HTTP attempts' : 'Requests', number(count), `in the last ${window}`),
    tile('Success rate', percent(successRate), 'with a 2xx response', (successRate ?? 1) < 0.95 && 'warn'),
    tile('Latency, p99', millis(latencyMs?.p99), `median ${millis(latencyMs?.p50)}`),
    tile('Backlog', number(sum('pending')), `${number(sum('retrying'))} being retried`),
    tile('Dead letters', number(sum('deadLetters')), `of ${plural(failing, 'subscription')}`, failing > 0 && 'bad'),
  ];
}

/** @param {{ready: boolean, reason: string, message: string, paused?: boolean}} object */
const stateBadge = ({ready, reason, message, paused}) =>
  h('span', {title: message}, ready ? badge(paused ? 'Paused' : 'Ready') : badge(reason, 'bad'));

/** @param {string} url */
const urlText = (url) => h('span.mono.dim', {title: url}, url);

/**
 * @template {{name: string}} T @param {string} title @param {API.Summary[]} summaries @param {(object: T) => boolean} isCounted
 * @returns {Column<T>[]}
 */
function trafficColumns(title, summaries, isCounted = () => true) {
  /** @param {T} object */
  const summaryOf = (object) => summaries.find(({name}) => name === object.name);
  return [
    [title, (object) => number(isCounted(object) ? (summaryOf(object)?.count ?? 0) : null), 'number'],
    ['Success', (object) => percent(summaryOf(object)?.successRate), 'number'],
    ['p99', (object) => millis(summaryOf(object)?.latencyMs?.p99), 'number'],
  ];
}

/** @param {API.Endpoint[]} endpoints @param {API.Statistics} statistics @param {(query: Page['query']) => string} overviewLink */
function endpointsCard(endpoints, statistics, overviewLink) {
  /** @type {Column<API.Endpoint>[]} */
  const columns = [
    ['Name', ({name}) => h('a', {href: overviewLink({endpoint: name})}, name)],
    ['State', stateBadge],
    ['Provider', ({provider}) => provider],
    ['URL', ({url}) => urlText(url)],
    ...trafficColumns('Requests', statistics.endpoints),
  ];
  const advice = 'An endpoint gives a provider a URL to post to. This command prints an example manifest:';
  return card('Endpoints', endpoints.length ? table(columns, endpoints) : emptyState('No endpoints', advice, 'hookjet providers stripe'));
}

/** @param {API.Endpoint[]} endpoints */
function storageCard(endpoints) {
  const rows = endpoints.flatMap(({name, stream, storage}) => (storage ? [{name, stream, ...storage}] : []));
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    ['Endpoint', ({name}) => name],
    ['Events reach back to', ({oldestEventTime}) => (oldestEventTime ? `about ${dateTime(oldestEventTime)}` : 'no events')],
    ['Stream', ({stream}) => h('span.mono', stream)],
    ['Stream uses about', ({usedBytes}) => binaryBytes(usedBytes), 'number'],
    ['Guaranteed', ({guaranteedBytes}) => (guaranteedBytes ? binaryBytes(guaranteedBytes) : 'nothing'), 'number'],
    ['Limit', ({limitBytes}) => (limitBytes ? binaryBytes(limitBytes) : 'none'), 'number'],
  ];
  return rows.length > 0 && card('Storage', table(columns, rows));
}

/** @param {string} namespace */
const exampleSubscription = (namespace) => `apiVersion: hookjet.dev/v1alpha1
kind: WebhookSubscription
metadata: {name: my-app, namespace: ${namespace}}
spec:
  endpointRef: {name: my-endpoint}`;

/**
 * @param {Page} page @param {API.Subscription[]} subscriptions @param {API.Statistics} statistics
 * @param {(query: Page['query']) => string} overviewLink
 */
function subscriptionsCard(page, subscriptions, statistics, overviewLink) {
  /** @param {API.Subscription} subscription */
  const deadLettersLink = ({name, deadLetters}) =>
    deadLetters ? h('a.toned.bad', {href: page.link(['dead-letters'], {subscription: name})}, number(deadLetters)) : 0;
  /** @type {Column<API.Subscription>[]} */
  const columns = [
    ['Name', ({name}) => h('a', {href: overviewLink({subscription: name})}, name)],
    ['State', stateBadge],
    ['Endpoint', ({endpoint}) => endpoint],
    ['Delivery', ({url}) => (url ? urlText(url) : h('span.dim', 'NATS clients pull'))],
    ...trafficColumns('Attempts', statistics.subscriptions, (/** @type {API.Subscription} */ {url}) => Boolean(url)),
    ['Backlog', ({pending}) => number(pending), 'number'],
    ['Dead letters', deadLettersLink, 'number'],
  ];
  const advice = 'hookjet stores events even if there is no subscription. Apply a subscription for your application:';
  const whenEmpty = emptyState('No subscriptions', advice, exampleSubscription(page.namespace));
  return card('Subscriptions', subscriptions.length ? table(columns, subscriptions) : whenEmpty);
}
