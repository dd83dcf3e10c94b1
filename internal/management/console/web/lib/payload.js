// The payload and the headers of an event, a dead letter or a quarantined request.
import {card, definitionList, emptyState} from './components.js';
import {h} from './dom.js';
import {bytes, indentJSON, sentence} from './format.js';
import {clickHandler} from './page.js';

/**
 * Returns a card for the payload and a card for the headers.
 * @param {import('./page.js').Page} page @param {string} path
 */
export async function payloadCards(page, path) {
  if (!page.can('get webhookevents/payload')) {
    const advice = 'To see payloads and headers, you need the role hookjet-operator in this namespace.';
    return [card(null, emptyState('The payload is hidden', advice))];
  }
  /** @type {API.Content} */
  const content = await page.api.get(`${path}/content`);
  async function download() {
    const url = URL.createObjectURL(await page.api.blob(`${path}/payload`));
    h('a', {href: url, download: `payload-${path.split('/').at(-1)}`}).click();
    setTimeout(() => URL.revokeObjectURL(url), 60e3);
  }
  const headers = card(
    'Headers',
    h(
      'div.body',
      content.requestLine && h('pre', content.requestLine),
      definitionList(content.headers.map(({name, value}) => [name, h('code', value)])),
    ),
  );
  if (content.withheld) return [card(null, emptyState('The body is withheld', sentence(content.withheld))), headers];
  const note = content.bodyIsGone
    ? 'This message points to a large body that has been deleted.'
    : content.cut && 'This is only the start of the payload. Download the payload to see all of it.';
  return [
    card(
      ['Payload', h('span.dim', bytes(content.size), content.binary && ', binary')],
      h('div.body', note && h('p.banner.info', note), h('pre', {tabindex: 0}, indentJSON(content.text))),
      !content.bodyIsGone && h('button', {onclick: clickHandler(download)}, 'Download'),
    ),
    headers,
  ];
}
