// What a person has typed and not yet sent. It outlasts a reload, which a phone does without being asked.

// A browser may have no storage, or no room in it. The text then lasts as long as the page.
export function keep(name, value) {
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
  } catch {}
}

export function kept(name) {
  try {
    return JSON.parse(sessionStorage.getItem(name));
  } catch {
    return null;
  }
}

// A draft is the words to one task, with what the task showed when they were begun.
const drafts = new Map((kept("drafts") ?? []).map(([id, draft]) => [id, { ...draft, remarks: new Map(draft.remarks) }]));
const blank = (sent) => ({ text: "", remarks: new Map(), sent });

function keepDrafts() {
  const begun = [...drafts].filter(([, draft]) => wordsOf(draft));
  const plain = begun.map(([id, draft]) => [id, { ...draft, remarks: [...draft.remarks] }]);
  keep("drafts", plain);
}

export function draftOf(id) {
  if (!drafts.has(id)) drafts.set(id, blank(0));
  return drafts.get(id);
}

export function discard(id) {
  drafts.set(id, blank(draftOf(id).sent + 1));
  keepDrafts();
}

// What was typed while the rest was on its way has not been sent.
export function discardSent(id, words) {
  if (wordsOf(draftOf(id)) === words) discard(id);
}

export function wordsOf({ text, remarks }) {
  const lines = [...remarks].filter(([, remark]) => remark.trim()).map(([place, remark]) => `- ${place}: ${remark}`);
  return [text.trim(), ...lines].filter(Boolean).join("\n");
}

addEventListener("input", keepDrafts);
// To close the tab does lose them.
addEventListener("beforeunload", (event) => [...drafts.values()].some(wordsOf) && event.preventDefault());
