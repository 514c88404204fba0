// The pieces that the views are made of. Text only ever becomes a text node.

/** @import { Row } from "./api.js" */
import { get } from "./api.js";

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | ((row: Row) => Child | number)>} Columns Headings, each with a field or a function. */
/** @typedef {(id: string, left: AbortSignal) => Child[] | Promise<Child[]>} View */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return parent;
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) => h("section", {}, h("h2", {}, title), ...children);

/**
 * @param {string} section
 * @param {string} id
 */
export const link = (section, id) => h("a", { href: `#${section}/${encodeURIComponent(id)}` }, id);

/** @param {string} field */
export const time = (field) => (/** @type {Row} */ row) => row[field] && new Date(row[field]).toLocaleString();

/** @param {string} word */
export function state(word) {
  const good = ["open", "issued", "accepted", "done", "delivered", "agree", "ready", "confirmed"].includes(word);
  const bad = ["cancelled", "revoked", "refused", "failed", "drift", "unavailable"].includes(word);
  return h("span", { className: good ? "good" : bad ? "bad" : "" }, word.replace("_", " "));
}

/**
 * @param {Row} row
 * @param {Columns[string]} column
 * @returns {Child}
 */
function cell(row, column) {
  const value = typeof column === "string" ? row[column] : column(row);
  if (["state", "status", "verdict", "gate"].includes(String(column))) return state(value);
  return typeof value === "number" ? value.toLocaleString() : (value ?? "–");
}

/**
 * @param {Row} row
 * @param {Columns} columns
 */
export function facts(row, columns) {
  const pairs = Object.entries(columns).map(([name, column]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, cell(row, column))),
  );
  return h("dl", {}, ...pairs);
}

/**
 * @param {Row[]} rows
 * @param {Columns} columns
 */
export function table(rows, columns) {
  if (rows.length === 0) return h("p", { className: "quiet" }, "None.");
  const head = h("tr", {}, ...Object.keys(columns).map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((row) =>
    h("tr", {}, ...Object.values(columns).map((column) => h("td", {}, cell(row, column)))),
  );
  return h("div", { className: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
}

/** A place for an error, and a wrapper that puts a failure there. */
export function alarm() {
  const element = h("p", { role: "alert" });
  /** @param {() => unknown} work */
  const guard = async (work) => {
    try {
      await work();
      element.textContent = "";
    } catch (error) {
      element.textContent = /** @type {Error} */ (error).message;
    }
  };
  return { element, guard };
}

/**
 * A list of the API, a page at a time. `reload` draws it again only if it changed, so that focus stays.
 * @param {string} path
 * @param {Columns} columns
 */
export function listing(path, columns) {
  const [rows, trouble, cursors] = [h("div"), alarm(), [""]];
  let [shown, next] = ["", ""];
  const reload = () =>
    trouble.guard(async () => {
      const page = await get(`${path}?limit=50&cursor=${cursors.at(-1)}`);
      if (shown !== JSON.stringify(page)) fill(rows, table(page.data, columns));
      [shown, next] = [JSON.stringify(page), page.next_cursor];
      [back.hidden, on.hidden] = [cursors.length === 1, !next];
    });
  const back = h("button", { hidden: true, onclick: () => cursors.pop() && reload() }, "Previous");
  const on = h(
    "button",
    { hidden: true, onclick: () => cursors.includes(next) || (cursors.push(next) && reload()) },
    "Next",
  );
  reload();
  return { element: h("div", {}, rows, trouble.element, h("div", { className: "actions" }, back, on)), reload };
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Partial<HTMLInputElement>} [properties]
 */
export const field = (label, name, properties) => h("label", {}, label, h("input", { name, ...properties }));

/**
 * `submit` gets the fields that were filled in, with numbers and times as the API takes them.
 * @param {string} action
 * @param {Child[]} fields
 * @param {(values: Row) => unknown} submit
 */
export function form(action, fields, submit) {
  const trouble = alarm();
  const element = h("form", {}, ...fields, h("button", { className: "primary" }, action), trouble.element);
  /** @type {Record<string, (text: string) => unknown>} */
  const readers = { number: Number, "datetime-local": (text) => new Date(text).toISOString() };
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const inputs = [...element.querySelectorAll("input"), ...element.querySelectorAll("select")].filter(
      ({ value }) => value,
    );
    trouble.guard(() =>
      submit(Object.fromEntries(inputs.map(({ name, type, value }) => [name, (readers[type] ?? String)(value)]))),
    );
  });
  return element;
}

/**
 * A button. With a `question`, it asks first.
 * @param {string} label
 * @param {() => unknown} work
 * @param {string} [question]
 */
export function action(label, work, question) {
  const trouble = alarm();
  const onclick = () => (!question || confirm(question)) && trouble.guard(work);
  return h("div", {}, h("button", { type: "button", onclick }, label), trouble.element);
}

/**
 * Runs `refresh` now and once a second, until the view is left. Returns the place for its errors.
 * @param {AbortSignal} left
 * @param {() => Promise<unknown>} refresh
 */
export function live(left, refresh) {
  const trouble = alarm();
  const tick = async () => {
    if (left.aborted) return;
    if (!document.hidden) await trouble.guard(refresh);
    setTimeout(tick, 1000);
  };
  tick();
  return trouble.element;
}
