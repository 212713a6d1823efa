// What a person has typed to a task and not yet sent, and what the task showed when they began.

const drafts = new Map();
const blank = (sent) => ({ text: "", remarks: new Map(), sent });

export function draftOf(id) {
  if (!drafts.has(id)) drafts.set(id, blank(0));
  return drafts.get(id);
}

export const discard = (id) => drafts.set(id, blank(draftOf(id).sent + 1));

export function wordsOf({ text, remarks }) {
  const lines = [...remarks].filter(([, remark]) => remark.trim()).map(([place, remark]) => `- ${place}: ${remark}`);
  return [text.trim(), ...lines].filter(Boolean).join("\n");
}

addEventListener("beforeunload", (event) => [...drafts.values()].some(wordsOf) && event.preventDefault());
