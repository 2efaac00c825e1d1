// Unsaved pattern texts. They are kept in the browser's storage, so they outlive the tab.

/**
 * @typedef {object} Draft
 * @property {string} id
 * @property {string} text
 * @property {{name: string, etag: string} | null} base The saved pattern that it is an edit of.
 * @property {boolean} typed False while it is only an example or a copy, which can be had again.
 * @property {number} at When it was last changed.
 */

/** @type {(text: string, base?: Draft["base"]) => Draft} */
export const newDraft = (text, base = null) => ({
  id: crypto.getRandomValues(new Uint32Array(2)).join("-"),
  text,
  base,
  typed: false,
  at: Date.now(),
});

/** @type {Map<string, Draft>} Those that the storage refused, by key. They last only as long as the tab. */
const unstored = new Map();
addEventListener("beforeunload", (event) => [...unstored.values()].some((it) => it.typed) && event.preventDefault());

/** @type {Map<string, string>} The id of the draft that this tab last had open, by the name of its base. */
const lastOpen = new Map();

/** @param {string} application Applications may take turns at one address. */
export function draftsOf(application) {
  const prefix = `sequela.draft ${encodeURIComponent(application)} `;

  /** @type {(id: string) => Draft | undefined} */
  function read(id) {
    try {
      return unstored.get(prefix + id) ?? JSON.parse(localStorage.getItem(prefix + id) ?? "");
    } catch {
      return undefined;
    }
  }

  /** Newest first. */
  function all() {
    const keys = [...new Set([...unstored.keys(), ...Object.keys(localStorage)])];
    const drafts = keys.flatMap((key) => (key.startsWith(prefix) && read(key.slice(prefix.length))) || []);
    return drafts.sort((a, b) => b.at - a.at);
  }

  /**
   * Leaves it if another tab has typed in it since.
   * @param {Draft} draft
   */
  function discard({ id, text }) {
    if (read(id)?.text !== text) return;
    unstored.delete(prefix + id);
    localStorage.removeItem(prefix + id);
  }

  /**
   * Returns the draft as it is kept. If another tab has changed it meanwhile, both texts are kept.
   * @param {Draft} draft
   * @param {Partial<Draft>} [change]
   */
  function keep(draft, change) {
    const isForked = (read(draft.id) ?? draft).text !== draft.text;
    const kept = { ...draft, ...change, id: isForked ? newDraft("").id : draft.id, at: Date.now() };
    try {
      localStorage.setItem(prefix + kept.id, JSON.stringify(kept));
      unstored.delete(prefix + kept.id);
    } catch {
      unstored.set(prefix + kept.id, kept);
    }
    lastOpen.set(kept.base?.name ?? "", kept.id);
    return kept;
  }

  /**
   * The draft to go on with, of a saved pattern or of a new one.
   * @param {string} [name]
   */
  function resume(name = "") {
    const own = all().filter((draft) => (draft.base?.name ?? "") === name);
    return own.find((draft) => draft.id === lastOpen.get(name)) ?? own[0];
  }

  return { all, keep, discard, resume, isStored: (/** @type {Draft} */ { id }) => !unstored.has(prefix + id) };
}
