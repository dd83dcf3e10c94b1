// The console's entry point. It draws the sidebar, and shows the page that the URL names.
// Each page is a function in the folder pages, which receives a Page (lib/page.js) and returns the page's elements.
import {createClient, Problem, saveKey} from './lib/api.js';
import {card, emptyState} from './lib/components.js';
import {byId, formValues, h, queryAll, render, svg} from './lib/dom.js';
import {createPage, currentURL, linkTo, navigate, setErrorBanner} from './lib/page.js';
import {installShortcuts} from './lib/shortcuts.js';
import {deadLetterPage, deadLettersPage} from './pages/dead-letters.js';
import {eventPage} from './pages/event.js';
import {eventsPage} from './pages/events.js';
import {liveTailPage} from './pages/live-tail.js';
import {overviewPage} from './pages/overview.js';
import {quarantinedRequestPage, quarantinePage} from './pages/quarantine.js';
import {requestsPage} from './pages/requests.js';
import {noNamespacesPage, signInPage} from './pages/sign-in.js';

/** @import {Child} from './lib/dom.js' */
/** @typedef {(page: import('./lib/page.js').Page, ...path: string[]) => Promise<Child | void>} PageFunction */
/** @typedef {{title: string, key: string, path?: string, list: PageFunction, detail?: PageFunction, icon: string}} Section */

/** The entries of the navigation. The shortcut of a section is g followed by its key. @type {Section[]} */
const sections = [
  {title: 'Overview', key: 'o', list: overviewPage, icon: 'M4 20V11M10 20V4M16 20v-6M21 20H3'},
  {title: 'Events', key: 'e', path: 'events', list: eventsPage, detail: eventPage, icon: 'M9 6h11M9 12h11M9 18h11M4 6h.1M4 12h.1M4 18h.1'},
  {title: 'Live tail', key: 'l', path: 'live', list: liveTailPage, icon: 'M3 12h4l3-8 4 16 3-8h4'},
  {
    title: 'Dead letters',
    key: 'd',
    path: 'dead-letters',
    list: deadLettersPage,
    detail: deadLetterPage,
    icon: 'M3 13h5l2 3h4l2-3h5M3 13l3-8h12l3 8v6H3z',
  },
  {
    title: 'Quarantine',
    key: 'q',
    path: 'quarantine',
    list: quarantinePage,
    detail: quarantinedRequestPage,
    icon: 'M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3',
  },
  {title: 'Not stored', key: 'n', path: 'requests', list: requestsPage, icon: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M5.6 5.6l12.8 12.8'},
];

const [main] = queryAll(document, 'main');
const namespaceSelect = /** @type {HTMLSelectElement} */ (byId('namespace'));
const searchForm = /** @type {HTMLFormElement} */ (byId('search'));
let currentPage = new AbortController();
let isFirstPage = true;

/** Stops the requests and timers of the previous page, and shows the page that the URL names. */
async function showPage() {
  currentPage.abort();
  currentPage = new AbortController();
  const {signal} = currentPage;
  main.ariaBusy = 'true';
  setErrorBanner();
  const content = await loadPage(signal).catch((error) => (error.status === 401 ? signInPage(error, showPage) : errorPage(error)));
  if (signal.aborted || !content) return;
  main.replaceChildren(...h('div', content).childNodes);
  main.ariaBusy = 'false';
  if (!isFirstPage && document.activeElement !== namespaceSelect) main.focus({preventScroll: true});
  isFirstPage = false;
  scrollTo(0, 0);
}

/** @param {Problem} error @returns {HTMLElement} */
function errorPage({status, message}) {
  const title = {400: 'The request is not valid', 403: 'You do not have permission', 404: 'Not found'}[status] ?? 'Something went wrong';
  const content = emptyState(title, message);
  content.append(h('div.row', h('button', {onclick: () => history.back()}, 'Go back'), h('button', {onclick: showPage}, 'Try again')));
  return card(null, content);
}

/**
 * Returns the elements of the current page. It returns nothing after a redirect.
 * @param {AbortSignal} signal
 */
async function loadPage(signal) {
  const url = currentURL();
  if (url.query.key) {
    saveKey(url.query.key);
    return location.replace(linkTo(url.namespace));
  }
  /** @type {API.Namespace[]} */
  const visible = await createClient('', signal).list('namespaces');
  const namespaces = visible.map(({name}) => name);
  if (!url.namespace) {
    const preferred = [localStorage.getItem('namespace'), 'default'].find((name) => name && namespaces.includes(name)) ?? namespaces[0];
    return preferred ? location.replace(linkTo(preferred)) : noNamespacesPage();
  }
  const [name, ...rest] = url.path;
  const section = sections.find(({path}) => path === name);
  renderSidebar(url.namespace, namespaces, section);
  const pageFunction = rest.length ? section?.detail : section?.list;
  if (!pageFunction) throw new Problem(404, 'The console has no such page.');
  const page = await createPage(url, signal);
  render(byId('user'), page.user !== 'local' && page.user);
  return pageFunction(page, ...rest);
}

/** @param {string} namespace @param {string[]} namespaces @param {Section} [current] */
function renderSidebar(namespace, namespaces, current) {
  document.title = [current?.title, namespace, 'hookjet'].filter(Boolean).join(' · ');
  localStorage.setItem('namespace', namespace);
  const options = [...new Set([...namespaces, namespace])].map((name) => h('option', {selected: name === namespace}, name));
  render(namespaceSelect, options);
  namespaceSelect.value = namespace;
  const links = sections.map((section) => {
    const href = linkTo(namespace, section.path ? [section.path] : []);
    const icon = svg('svg.icon', {viewBox: '0 0 24 24', 'aria-hidden': 'true'}, svg('path', {d: section.icon}));
    return h('a', {href, 'aria-current': section === current && 'page'}, icon, section.title);
  });
  render(byId('pages'), links);
}

const themes = ['system', 'light', 'dark'];
const savedTheme = () => localStorage.getItem('theme') ?? 'system';

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem('theme', theme);
  render(byId('theme'), `Theme: ${theme}`);
}

byId('theme').onclick = () => setTheme(themes[(themes.indexOf(savedTheme()) + 1) % themes.length]);
byId('skip').onclick = () => main.focus();
namespaceSelect.onchange = () => navigate(linkTo(namespaceSelect.value, currentURL().path.slice(0, 1)));
searchForm.addEventListener('submit', (event) => {
  event.preventDefault();
  const {namespace} = currentURL();
  if (namespace) navigate(linkTo(namespace, ['events'], formValues(searchForm)));
  searchForm.reset();
});
addEventListener('hashchange', showPage);
installShortcuts(sections);
setTheme(savedTheme());
void showPage();
