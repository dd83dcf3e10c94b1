// Formats numbers, times and JSON for display.

/** @param {Intl.NumberFormatOptions} options */
const formatter = (options) => new Intl.NumberFormat('en', options).format;
const full = formatter({});
const short = formatter({notation: 'compact', maximumSignificantDigits: 3});

/** Wraps a format so that it shows a missing value as a dash. @type {(format: (n: number) => string) => (n?: number | null) => string} */
const orDash = (format) => (value) => (value == null ? '–' : format(value));

export const number = orDash(full);
export const compact = orDash(short);
export const percent = orDash(formatter({style: 'percent', maximumFractionDigits: 2, roundingMode: 'floor'}));
export const millis = orDash((ms) => (ms >= 1000 ? `${short(ms / 1000)} s` : `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`));

/** @param {number} size */
export const bytes = (size) => (size < 1000 ? `${size} B` : size < 1e6 ? `${short(size / 1e3)} kB` : `${short(size / 1e6)} MB`);

/** Formats a size in the units of the chart's values. @param {number} size */
export function binaryBytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
  return `${Number((size / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${full(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {string} text */
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** @param {string | number} time */
export const timeOfDay = (time) => new Date(time).toLocaleTimeString('en-GB');

/** @param {string} time */
export const dateTime = (time) => `${new Date(time).toLocaleDateString('en', {month: 'short', day: 'numeric'})}, ${timeOfDay(time)}`;

/**
 * Indents JSON, and returns other text unchanged. It changes only white space,
 * because JSON.stringify of the parsed value would round long numbers and drop repeated keys.
 * @param {string} text
 */
export function indentJSON(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = () => `\n${'  '.repeat(Math.min(depth, 32))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|\s+/g, (token) => {
    if (token === '}' || token === ']') {
      depth--;
      return newline() + token;
    }
    if (token === '{' || token === '[') depth++;
    if (token === '{' || token === '[' || token === ',') return token + newline();
    return token === ':' ? ': ' : token.trim();
  });
}
