// Where a person answers a task, approves it or sends it back. Each names what was shown, and fails if that is gone.

import { approve, sendWords } from "./actions.js";
import { redraw } from "./api.js";
import { h } from "./dom.js";
import { draftOf, wordsOf } from "./drafts.js";
import { button } from "./parts.js";

const SENDS = { held: "Reply and unhold", failed: "Reply and retry" };

export function decision({ id, status, needs, change }, isDiffShown) {
  const draft = draftOf(id);
  const isApproval = needs?.kind === "approval";
  const label = isApproval ? "What to change" : "Your reply";
  const question = needs?.text ?? "";
  const box = noteBox(id, label, question);
  if (isApproval) draft.change ??= change;
  const isOtherWork = isApproval && draft.change !== change;
  if (isOtherWork && draft.remarks.size > 0) {
    draft.text = wordsOf(draft); // their lines may be gone
    draft.remarks.clear();
  }

  const send = () => sendWords(id, { question, was: status });

  function letThrough() {
    if (!wordsOf(draft) || confirm("Approve it as it is? What you wrote is not sent."))
      approve(`api/tasks/${id}/approve`, { change });
  }

  const catchUp = () => (Object.assign(draft, { question, change: isApproval ? change : undefined }), redraw());
  const news = isOtherWork ? "The work has changed. Read it again." : "It no longer asks what you began to answer.";
  const buttons =
    isOtherWork || draft.question !== question
      ? [h("span", { class: "note is-failed" }, news), button("I have read it", catchUp, { key: "read" })]
      : [
          button(isApproval ? "Send back" : (!needs && SENDS[status]) || "Reply", send, {
            class: !isApproval && "primary",
          }),
          isApproval && button("Approve", letThrough, { class: "primary", disabled: !isDiffShown }),
        ];
  return h("div", { class: "decision", key: id }, box, h("div", { class: "actions" }, buttons));
}

export function noteBox(id, label, question = "") {
  const draft = draftOf(id);
  if (!wordsOf(draft)) draft.question = question;
  const oninput = (event) => (draft.text = event.target.value);
  const key = `${id}-${draft.sent}`;
  return h("textarea", { key, "aria-label": label, placeholder: label, rows: 2, value: draft.text, oninput });
}
