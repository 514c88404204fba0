// The public API, with the key that the operator signed in with. The key stays in this tab.

/** @typedef {Record<string, any>} Row An object of the API, as /openapi.json describes it. */

export const session = {
  key: () => sessionStorage.getItem("firstcome-key"),
  /** @param {string} key */
  signIn: (key) => sessionStorage.setItem("firstcome-key", key),
  signOut: () => sessionStorage.removeItem("firstcome-key"),
};

/**
 * A path under /v1, with each id escaped.
 * @param {TemplateStringsArray} parts
 * @param {string[]} ids
 */
export const v1 = (parts, ...ids) => `v1/${String.raw(parts, ...ids.map(encodeURIComponent))}`;

/**
 * An answer that is not a success is thrown, in the gateway's words.
 * @param {string} method
 * @param {string} path
 * @param {Row} [body]
 * @returns {Promise<Row>}
 */
export async function call(method, path, body) {
  const headers = { authorization: `Bearer ${session.key()}` };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), cache: "no-cache" });
  if (response.status === 401) session.signOut();
  const answer = await response.json().catch(() => ({ detail: `the gateway answered ${response.status}` }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/** @param {string} path */
export const get = (path) => call("GET", path);
