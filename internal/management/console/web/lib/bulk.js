// Replays, retries and discards. Each operation starts with a dry run and a confirmation. Its progress stays visible on every page.
import {field} from './components.js';
import {showDialog} from './dialog.js';
import {byId, h, render} from './dom.js';
import {number, plural} from './format.js';
import {clickHandler} from './page.js';

/** @import {Job} from './api.js' */
/** @import {Page} from './page.js' */
/** @typedef {typeof operations.replay & {path: string, scope: string}} Operation */

const replay = {
  verb: 'Replay',
  running: 'Replaying',
  finished: 'Replayed',
  needs: 'create webhookevents/replay',
  destructive: false,
  hasRate: true,
};
const discard = {
  verb: 'Discard',
  running: 'Discarding',
  finished: 'Discarded',
  needs: 'delete webhookevents',
  destructive: true,
  hasRate: false,
};
const operations = {
  replay: {
    ...replay,
    noun: 'dead letter',
    effect: 'Each event goes back to its subscription with a new retry schedule, and its dead letter is deleted.',
  },
  replayEvent: {...replay, noun: 'event', effect: 'The subscription has already acknowledged this event, and will receive it again.'},
  discard: {...discard, noun: 'dead letter', effect: 'The dead letters are deleted permanently, and are not delivered.'},
  retryQuarantined: {
    ...replay,
    verb: 'Retry',
    running: 'Retrying',
    finished: 'Retried',
    hasRate: false,
    noun: 'quarantined request',
    effect: "Each request is verified with its endpoint's current secrets and rules. Only those that pass store their events.",
  },
  discardQuarantined: {
    ...discard,
    noun: 'quarantined request',
    effect: 'The requests are deleted permanently. Correcting the Secret will no longer bring back their events.',
  },
};

/** The results after which a request leaves the quarantine. @type {[keyof API.RetryResults, string][]} */
const retryResults = [
  ['stored', 'Stored'],
  ['duplicate', 'Already stored'],
  ['ignored', "Ignored by the endpoint's rules"],
  ['deadLettered', 'Dead-lettered as malformed'],
  ['expired', 'Deleted as too old'],
];

// Closing the tab stops an operation, so the browser asks the user first.
let runningCount = 0;
addEventListener('beforeunload', (event) => runningCount && event.preventDefault());

/** @param {boolean} primary @param {boolean} destructive */
const buttonSelector = (primary, destructive) => `button${primary ? '.primary' : ''}${destructive ? '.danger' : ''}`;

/**
 * Returns a button that starts an operation. If selection is a function, it is called when the user clicks.
 * @param {Page} page @param {keyof typeof operations} name @param {string} label
 * @param {Job | (() => Job)} selection
 */
export function bulkButton(
  page,
  name,
  label,
  selection,
  {primary = false, scope = 'all subscriptions', path = `dead-letters/${name}`} = {},
) {
  const operation = {...operations[name], path, scope};
  const allowed = page.can(operation.needs);
  const attributes = {
    disabled: !allowed,
    title: !allowed && 'You need the role hookjet-operator',
    'data-key': label + JSON.stringify(selection),
    onclick: clickHandler(() => confirmAndRun(page, operation, typeof selection === 'function' ? selection() : selection)),
  };
  return h(buttonSelector(primary, operation.destructive), attributes, label);
}

/** @param {Partial<API.BulkProgress>} progress */
const skippedNotes = ({skipped}) => skipped?.map(({count, reason}) => h('p.toned.warn', `Skipped ${number(count)}: ${reason}.`));

/** @param {Partial<API.BulkProgress>} progress */
const retryNotes = ({results = {}, staying = []}) => [
  retryResults.map(([result, label]) => results[result] && h('p', `${label}: ${number(results[result])}.`)),
  staying.map(({count, reason}) => h('p.toned.warn', `Left ${number(count)} in the quarantine: ${reason}.`)),
];

/** @param {Page} page @param {Operation} operation @param {Job & Pick<API.BulkRequest, 'error' | 'except'>} selection */
async function confirmAndRun(page, operation, selection) {
  const {verb, destructive, hasRate} = operation;
  const dryRun = await page.api.dryRun(operation.path, {...selection, all: true});
  const {total, after, through} = dryRun;
  if (!total) return showDialog(`There is nothing to ${verb.toLowerCase()}`, skippedNotes(dryRun));
  const rateInput = h('input', {name: 'rate', type: 'number', min: 1, value: 100, required: true, autofocus: true});
  const content = [
    h('p', `This applies to ${operation.scope}, in the namespace ${page.namespace}.`),
    h('p.dim', operation.effect),
    selection.error && h('pre', selection.error),
    skippedNotes(dryRun),
    selection.except && h('p', `${plural(selection.except.length, 'event')} will stay in the dead-letter stream.`),
    hasRate && total > 1 && field('Events per second', rateInput),
  ];
  const confirmButton = h(buttonSelector(true, destructive), {value: 'yes', autofocus: !destructive && (total === 1 || !hasRate)}, verb);
  const form = await showDialog(`${verb} ${plural(total, operation.noun)}?`, content, confirmButton);
  // The range of the dry run excludes the messages that were stored after the user saw the count.
  return form && run(page, operation, {...selection, all: true, after, through, ...(form.rate && {rate: Number(form.rate)})}, total);
}

/**
 * Runs an operation and shows its progress.
 * @param {Page} page @param {Operation} operation @param {Job} request @param {number} total
 */
async function run(page, operation, request, total) {
  const stop = new AbortController();
  const title = h('b', operation.running);
  const count = h('span.dim', {'aria-live': 'off'});
  const button = h('button', {onclick: () => (stop.signal.aborted ? panel.remove() : stop.abort())}, 'Stop');
  const bar = h('progress', {max: total, value: 0, 'aria-label': operation.running});
  const notes = h('div.stack');
  const panel = h('div.card', h('div.heading', h('div', title, ' ', count), button), bar, notes);
  byId('jobs').append(panel);

  /** @type {Partial<API.BulkProgress>} */
  let progress = {};
  runningCount++;
  try {
    for await (progress of page.api.bulk(operation.path, request, stop.signal)) {
      bar.setAttribute('value', String(progress.done));
      render(count, `${number(progress.done)} of ${number(progress.total)}`);
      render(notes, progress.waiting && h('p.dim', `Waiting for ${progress.waiting}.`));
    }
  } catch (error) {
    progress.error = stop.signal.aborted ? undefined : /** @type {Error} */ (error).message;
  }
  runningCount--;
  stop.abort();

  const {done = 0, repeats = 0, finished, error} = progress;
  const stopped = `Stopped after ${number(done)} of ${number(total)}`;
  render(title, finished ? `${operation.finished} ${plural(done - repeats, operation.noun)}` : stopped);
  render(count);
  render(
    notes,
    error && h('p.toned.bad', error),
    retryNotes(progress),
    skippedNotes(progress),
    repeats > 0 && h('p.dim', `${plural(repeats, 'event')} had just been replayed, and will not be delivered again.`),
  );
  render(button, 'Dismiss');
  dispatchEvent(new Event('changed'));
}
