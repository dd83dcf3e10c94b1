// The elements that several pages use.
import {formValues, h, queryAll, render} from './dom.js';
import {dateTime, sentence} from './format.js';
import {clickHandler, navigate} from './page.js';

/** @import {Query} from './api.js' */
/** @import {Child, Children} from './dom.js' */
/** @import {Page} from './page.js' */
/** @template T @typedef {[title: Child, cell: (item: T) => Child, className?: string]} Column */

// A tone is a class in style.css that sets a color. This object lists the results and states that have each tone.
const tones = {
  good: ['stored', 'delivered', 'acknowledged', 'Ready'],
  info: ['duplicate', 'waiting', 'replayed', 'recovered'],
  warn: ['rejected', 'retrying', 'malformed', 'unacknowledged', 'Paused'],
  bad: ['refused', 'dead'],
};

/** @param {string} state */
export const toneOf = (state) => Object.entries(tones).find(([, states]) => states.includes(state))?.[0] ?? 'plain';

/** @param {string} tag @param {string | false} [className] */
const withClass = (tag, className) => (className ? `${tag}.${className}` : tag);

/** @param {string} state */
export const badge = (state, tone = toneOf(state)) => h(`span.badge.${tone}`, state);

/** @param {string} time */
export const timestamp = (time) => h('time', {datetime: time, title: time}, dateTime(time));

/** @param {Child} title @param {string} note @param {Children} actions */
export const heading = (title, note, ...actions) =>
  h('div.heading', h('div', title instanceof Node ? title : h('h1', title), note && h('p.dim', note)), h('div.row', actions));

/** @param {Child} title @param {Child} content @param {Children} actions */
export const card = (title, content, ...actions) =>
  h('section.card', title && h('header', h('h2.row', title), h('div.row', actions)), content);

/** @param {string} title @param {string} advice @param {string} [code] */
export const emptyState = (title, advice, code) => h('div.empty', h('h2', title), h('p', advice), code && h('pre', code));

/** @param {string} name @param {string} value @param {string} note @param {string | false} [tone] */
export const tile = (name, value, note, tone) => h(withClass('dl.card.tile', tone), h('dt', name), h('dd', value, h('small', note)));

/**
 * Lists names and values. It leaves out a name whose value is empty.
 * @param {[string, Child][]} pairs
 */
export const definitionList = (pairs) =>
  h(
    'dl.facts',
    pairs.filter(([, value]) => value).map(([name, value]) => h('div', h('dt', name), h('dd', value))),
  );

/** @param {string} label @param {Child} control */
export const field = (label, control) => h('label.field', label, control);

/** @template T @param {Column<T>[]} columns @param {T[]} items */
export function table(columns, items) {
  const titles = columns.map(([title, , className]) => h(withClass('th', className === 'number' && className), {scope: 'col'}, title));
  /** @param {T} item */
  const cells = (item) => columns.map(([, cell, className]) => h(withClass('td', className), cell(item)));
  const rows = items.map((item) => h('tr', cells(item)));
  return h('div.scroll', h('table', h('thead', h('tr', titles)), h('tbody', rows)));
}

/**
 * Loads the first page of a list into a table, with a button that loads the next page.
 * @template T @param {Page} page @param {string} path @param {Query} query @param {Column<T>[]} columns @param {Child} whenEmpty
 */
export async function pagedTable(page, path, query, columns, whenEmpty) {
  const container = h('div');
  /** @type {T[]} */
  const items = [];
  /** @param {string} [after] */
  async function loadPage(after) {
    const {items: added, next} = await page.api.get(path, {...query, limit: 50, after});
    const firstAdded = items.length;
    items.push(...added);
    const more = next && h('div.more', h('button', {onclick: clickHandler(() => loadPage(next))}, 'Show more'));
    render(container, items.length ? table(columns, items) : whenEmpty, more);
    // The last page removes the button, so the focus moves to the first new row.
    if (after && !next) queryAll(container, 'tbody tr')[firstAdded]?.querySelector('a')?.focus();
  }
  await loadPage().catch((error) => {
    if (error.status !== 400) throw error;
    render(container, emptyState('These filters are not valid', error.message));
  });
  return container;
}

/**
 * Returns a select element whose first option is All.
 * @param {string} name @param {string[]} values @param {string} selected
 */
export function selectFilter(name, values, selected) {
  const options = ['', ...values].map((value) => h('option', {value, selected: value === selected}, value || 'All'));
  return h('select', {name}, options);
}

/** @param {Page} page */
export async function endpointField(page) {
  const names = (await page.endpoints()).map((endpoint) => endpoint.name);
  return field('Endpoint', selectFilter('endpoint', names, page.query.endpoint));
}

/** @param {Page} page */
export const typeField = (page) =>
  field('Type', h('input', {name: 'type', value: page.query.type, placeholder: 'invoice or *.failed', spellcheck: 'false'}));

/** @param {Page} page */
export const timeFields = (page) =>
  [
    ['From', 'since'],
    ['Until', 'until'],
  ].map(([label, name]) => field(label, h('input', {name, type: 'datetime-local', value: page.query[name]})));

/**
 * Converts the value of a time field to the format of the API.
 * @param {string} [localTime]
 */
export const toUTC = (localTime) => localTime && new Date(localTime).toISOString();

/**
 * Returns a form that opens the same page, with the form's fields as the query.
 * @param {Page} page @param {Children} fields
 */
export function filterForm(page, ...fields) {
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    navigate(page.link(page.path, formValues(event.target)));
  }
  return h('form.filters', {onsubmit}, fields, h('button', 'Apply'));
}

/** @param {Page} page @returns {Column<API.Event>[]} */
export const eventColumns = (page) => [
  ['Event', (event) => h('a.mono', {href: page.link(['events', event.stream, event.sequence])}, event.id)],
  ['Type', (event) => [event.type, event.recovered && [' ', badge('recovered')]]],
  ['Endpoint', (event) => event.endpoint],
  ['Received', (event) => timestamp(event.time), 'number'],
];

/** @param {API.Request} request */
function requestReason({reason, detail, result}) {
  if (reason) return [h('code', reason), h('div.dim', detail)];
  return h('span.dim', result === 'ignored' ? "The endpoint's eventTypes or filter excludes the event" : 'The event was already stored');
}

/**
 * Says where a request was kept when it arrived, or why it was not kept.
 * @param {Page} page @param {API.Request} request
 */
function requestKeeping(page, {keptIn, notKept, endpoint, id}) {
  if (keptIn === 'quarantine') return h('div', 'Put in ', h('a', {href: page.link(['quarantine'], {endpoint, id})}, 'the quarantine'));
  if (keptIn === 'spool') return h('div', "Put in a receiver's spool, to be stored when NATS accepts it");
  return notKept && h('div.toned.bad', sentence(notKept));
}

/** @param {Page} page @returns {Column<API.Request>[]} */
export const requestColumns = (page) => [
  ['Time', (request) => timestamp(request.time)],
  ['Endpoint', (request) => request.endpoint],
  ['Result', (request) => [badge(request.result), h('span.dim', ' ', request.status)]],
  ['Event', ({id, verified}) => id && [h('a.mono', {href: page.link(['events'], {id})}, id), !verified && h('div.dim', 'unverified')]],
  ['Reason', (request) => [requestReason(request), requestKeeping(page, request)], 'wide'],
  ['Sender', (request) => h('span.mono.dim', request.from)],
];

export const sendCommand = 'hookjet send -f your-endpoint.yaml';
