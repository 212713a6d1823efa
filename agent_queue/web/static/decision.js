// Where a person answers a task, approves it or sends it back. What is typed is kept until it has been sent.

import { approve } from "./actions.js";
import { post, redraw } from "./api.js";
import { h } from "./dom.js";
import { tell } from "./notices.js";
import { button } from "./parts.js";

const drafts = new Map();

export function draftOf(id) {
  if (!drafts.has(id)) drafts.set(id, { text: "", remarks: new Map(), sent: 0 });
  return drafts.get(id);
}

export function decision({ id, needs, change }) {
  const draft = draftOf(id);
  const isApproval = needs?.kind === "approval";
  const label = isApproval ? "What to change" : "Your reply";
  const remarks = () =>
    [...draft.remarks].filter(([, text]) => text.trim()).map(([place, text]) => `- ${place}: ${text}`);

  async function send() {
    const text = [draft.text.trim(), ...remarks()].filter(Boolean).join("\n");
    if (!(await post(`api/tasks/${id}/reply`, { text }))) return;
    drafts.set(id, { text: "", remarks: new Map(), sent: draft.sent + 1 });
    tell(`Task ${id} goes back to an agent.`);
    redraw();
  }

  function letThrough() {
    const hasWords = draft.text.trim() || remarks().length > 0;
    if (!hasWords || confirm("Approve it as it is? What you wrote is not sent."))
      approve(`api/tasks/${id}/approve`, { change });
  }

  const oninput = (event) => (draft.text = event.target.value);
  return h(
    "div",
    { class: "decision", key: `${id}-${draft.sent}` },
    h("textarea", { "aria-label": label, placeholder: label, rows: 2, value: draft.text, oninput }),
    h(
      "div",
      { class: "actions" },
      button(isApproval ? "Send back" : "Reply", send, { class: !isApproval && "primary" }),
      isApproval && button("Approve", letThrough, { class: "primary" }),
    ),
  );
}
