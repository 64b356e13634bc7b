// The columns of a table, and filtering and sorting by them.

import {count} from "../core/format.js";

/** @typedef {import("../core/dom.js").Child} Child */
/** @typedef {import("../core/format.js").Figure} Figure */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | string[]} text All that the cell shows. The filter looks here.
 * @property {(row: Row) => Child} [cell] By default the text, a line for each string.
 * @property {(row: Row) => Figure} [figure] Makes it a column of numbers, sorted by this.
 * @property {string} [meaning]
 * @property {boolean} [isWhole] Its text is never cut short, for what no other view shows.
 */

/**
 * @template Row
 * @param {string} title @param {Column<Row>["text"]} text @param {Column<Row>["cell"]} [cell]
 * @returns {Column<Row>}
 */
export const textColumn = (title, text, cell) => ({title, text, cell});

/**
 * @template Row
 * @param {string} title @param {(row: Row) => Figure} figure @param {(value: Figure) => string} format
 * @param {Column<Row>["cell"]} [cell]
 * @returns {Column<Row>}
 */
export const numberColumn = (title, figure, format = count, cell) => ({title, figure, cell, text: row => format(figure(row))});

/** @type {Column<{vhost: string}>} */
export const vhostColumn = textColumn("Vhost", row => row.vhost);

/** @template Row @param {Column<Row>} column @param {Row} row */
export const textsOf = (column, row) => [column.text(row)].flat();

/** @template Row @param {Row[]} rows @param {Column<Row>[]} columns @param {string} filter @param {boolean} isExact */
export function matching(rows, columns, filter, isExact) {
  if (!filter) return rows;
  const lowered = filter.toLowerCase();
  /** @type {(text: string) => boolean} */
  const matches = isExact ? text => text === filter : text => text.toLowerCase().includes(lowered);
  return rows.filter(row => columns.some(column => textsOf(column, row).some(matches)));
}

const COLLATOR = new Intl.Collator("en", {numeric: true});

/** Rows that tie keep their order, and an unknown figure is the least.
 * @template Row @param {Row[]} rows @param {Column<Row>} column @param {boolean} isDescending */
export function sorted(rows, column, isDescending) {
  const {figure} = column;
  /** @type {(a: any, b: any) => number} */
  const compare = figure ? (a, b) => Number(a > b) - Number(a < b) : COLLATOR.compare;
  return rows.map(row => ({row, by: figure ? figure(row) ?? -Infinity : textsOf(column, row).join(" ")}))
    .sort((a, b) => isDescending ? compare(b.by, a.by) : compare(a.by, b.by)).map(({row}) => row);
}
