// The page Not stored, which shows the request log.
import {card, emptyState, endpointField, field, filterForm, heading, pagedTable, requestColumns, selectFilter} from '../lib/components.js';

const results = ['rejected', 'refused', 'malformed', 'ignored', 'duplicate'];

/** @param {import('../lib/page.js').Page} page */
export async function requestsPage(page) {
  const {endpoint, result} = page.query;
  const advice =
    "If a provider's requests are also missing from the page Events, they do not reach the endpoint. " +
    "Compare the provider's URL with the URL on the page Overview.";
  const note =
    'Recent requests that were duplicates or were ignored, rejected or refused. At high rates, this is a sample. ' +
    'If a request was put in the quarantine or a spool, its event may have been stored since.';
  return [
    heading('Not stored', note),
    filterForm(page, await endpointField(page), field('Result', selectFilter('result', results, result))),
    card(null, await pagedTable(page, 'requests', {endpoint, result}, requestColumns(page), emptyState('No requests match', advice))),
  ];
}
