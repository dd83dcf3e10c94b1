// The detail of one event: its arrival, its delivery status for each subscription, and its payload.
import {bulkButton} from '../lib/bulk.js';
import {badge, card, definitionList, emptyState, heading, timestamp, toneOf} from '../lib/components.js';
import {h, render} from '../lib/dom.js';
import {millis, plural, sentence} from '../lib/format.js';
import {payloadCards} from '../lib/payload.js';
import {deadLetterButtons} from './dead-letters.js';

/** @import {Page} from '../lib/page.js' */
/** @typedef {{time: string, state: string, title: string, note?: string}} TimelineEntry */

/** @param {Page} page @param {string} stream @param {string} sequence */
export async function eventPage(page, stream, sequence) {
  const path = `events/${encodeURIComponent(stream)}/${encodeURIComponent(sequence)}`;
  const [title, statusCards, details] = [h('div'), h('div.stack'), h('div.body')];
  await page.poll(3000, async () => {
    /** @type {API.EventDetail} */
    const event = await page.api.get(path);
    const deliveries = event.subscriptions.map((status) => deliveryCard(page, event.id, status));
    const advice = 'A new WebhookSubscription for this endpoint can still receive the event.';
    const noDeliveries = card(null, emptyState('This namespace has no subscription for the event', advice));
    render(title, heading(h('h1.mono', event.id), event.type));
    render(statusCards, arrivalCard(event), deliveries.length ? deliveries : noDeliveries);
    render(
      details,
      definitionList([
        ['Endpoint', h('a', {href: page.link([], {endpoint: event.endpoint})}, event.endpoint)],
        ['Provider', event.provider],
        ['Received', event.recovered && event.receivedAt && timestamp(event.receivedAt)],
        ['Subject', h('code', event.subject)],
        ['Stored as', h('code', `${event.stream} #${event.sequence}`)],
      ]),
    );
  });
  const [payload, headers] = await payloadCards(page, path);
  return [title, h('div.split', h('div.stack', statusCards, payload), h('div.stack', card('Details', details), headers))];
}

/**
 * Lists entries, oldest first. The state of an entry decides its color.
 * @param {TimelineEntry[]} entries
 */
function timeline(entries) {
  const items = entries
    .toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time))
    .map(({time, state, title, note}) => h(`li.${toneOf(state)}`, timestamp(time), title, note && h('div.dim.mono', note)));
  return h('ol.timeline', items);
}

/** @param {API.Request} request @returns {TimelineEntry} */
function requestEntry({time, result, status, detail, from, keptIn}) {
  const title =
    result === 'duplicate'
      ? `Duplicate from ${from}, not stored again`
      : `A request with this id from ${from} was ${result} with status ${status}${keptIn ? `, and put in the ${keptIn}` : ''}`;
  return {time, state: result, title, note: detail};
}

/** @param {API.Delivery} delivery @returns {TimelineEntry} */
function attemptEntry({time, result, attempt, error, status, latencyMs, response}) {
  const requested = `Attempt ${attempt}: ${error ?? status}, in ${millis(latencyMs)}`;
  const skipped = {stale: 'Skipped as stale', filtered: 'Skipped by the filter'};
  const title = result === 'stale' || result === 'filtered' ? skipped[result] : requested;
  return {time, state: result, title, note: response};
}

const recoveryTitles = {
  quarantine: 'Verified again, and stored from the quarantine',
  spool: "Stored from a receiver's spool",
  backfill: "Fetched from the provider's API by backfill, and stored",
};

/** @param {API.EventDetail} event */
function arrivalCard({time, requests, recovered}) {
  const duplicates = requests.filter((request) => request.result === 'duplicate').length;
  const stored = {time, state: 'stored', title: recovered ? recoveryTitles[recovered] : 'Verified and stored'};
  const entries = [stored, ...requests.toReversed().map(requestEntry)];
  const badges = [recovered && badge('recovered'), duplicates > 0 && badge(plural(duplicates, 'duplicate'), 'info')];
  return card(['Arrival', badges], h('div.body', timeline(entries)));
}

/** @param {Page} page @param {string} id @param {API.DeliveryStatus} status */
function deliveryCard(page, id, {subscription, state, detail, deadLetter, replays = [], attempts = []}) {
  const entries = [...attempts.toReversed().map(attemptEntry), ...replays.map((time) => ({time, state: 'replayed', title: 'Replayed'}))];
  if (deadLetter) {
    const title = `Dead-lettered as ${deadLetter.reason}, after ${plural(deadLetter.attempts, 'attempt')}`;
    entries.push({time: deadLetter.time, state: 'dead', title});
  }
  const summary = ['dead', 'retrying'].includes(state) ? h(`p.banner.mono.${toneOf(state)}`, detail) : h('p.dim', sentence(detail));
  const replayButton =
    ['acknowledged', 'discarded'].includes(state) &&
    bulkButton(page, 'replayEvent', 'Replay', {ids: [id]}, {path: `subscriptions/${subscription}/replay`, scope: subscription});
  return card(
    // The state delivered does not say that the application succeeded, so it is not green as a delivered attempt is.
    [h('a', {href: page.link([], {subscription})}, subscription), state === 'delivered' ? badge(state, 'info') : badge(state)],
    h('div.body', summary, entries.length > 0 && timeline(entries)),
    deadLetter ? deadLetterButtons(page, deadLetter) : replayButton,
  );
}
