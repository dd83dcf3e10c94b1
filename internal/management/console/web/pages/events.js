// The list of stored events, and the search by id.
import * as ui from '../lib/components.js';
import {h} from '../lib/dom.js';
import {deadLetterColumns} from './dead-letters.js';
import {quarantineColumns} from './quarantine.js';

/** @import {Page} from '../lib/page.js' */

/** @param {Page} page */
export async function eventsPage(page) {
  const {id, endpoint, type, since, until} = page.query;
  if (id) return searchResults(page, id);
  const whenEmpty =
    endpoint || type || since || until
      ? ui.emptyState('No events match', 'Try wider filters. Rejected and ignored requests are on the page Not stored.')
      : ui.emptyState('No events yet', "Give the provider an endpoint's URL, or send a signed sample yourself:", ui.sendCommand);
  const fields = [await ui.endpointField(page), ui.typeField(page), ui.timeFields(page)];
  const query = {endpoint, type, since: ui.toUTC(since), until: ui.toUTC(until)};
  return [
    ui.heading('Events', 'Verified and stored events, newest first'),
    ui.filterForm(page, fields),
    ui.card(null, await ui.pagedTable(page, 'events', query, ui.eventColumns(page), whenEmpty)),
  ];
}

/**
 * Lists the events, dead letters, quarantined requests and logged requests that have an id. If exactly one event has the id, it redirects to that event.
 * @param {Page} page @param {string} id
 */
async function searchResults(page, id) {
  /** @param {string} path */
  const search = (path) => page.api.list(path, {id, limit: 50});
  /** @type {[API.Event[], API.DeadLetter[], API.Request[]]} */
  const [events, deadLetters, requests] = await Promise.all([search('events'), search('dead-letters'), search('requests')]);
  if (events.length === 1) return location.replace(page.link(['events', events[0].stream, events[0].sequence]));
  /** This search reads the whole quarantine, so it runs only if it is needed. @type {API.QuarantinedRequest[]} */
  const quarantined = await search('quarantine');
  const cards = [
    events.length > 0 && ui.card('Events', ui.table(ui.eventColumns(page), events)),
    deadLetters.length > 0 && ui.card('Dead letters', ui.table(deadLetterColumns(page), deadLetters)),
    quarantined.length > 0 && ui.card('Quarantined requests that claim this id', ui.table(quarantineColumns(page), quarantined)),
    requests.length > 0 && ui.card('Requests that stored no event', ui.table(ui.requestColumns(page), requests)),
  ].filter(Boolean);
  const advice =
    'A search finds only whole ids, and it is case-sensitive. The event may also be retired, or in another namespace. ' +
    'This command searches all namespaces:';
  const notFound = ui.emptyState(`The id was not found in ${page.namespace}`, advice, 'hookjet events get ID --all-namespaces');
  return [
    ui.heading(h('h1.mono', id), events.length ? 'Several events have this id' : 'No stored event has this id'),
    cards.length ? cards : ui.card(null, notFound),
  ];
}
