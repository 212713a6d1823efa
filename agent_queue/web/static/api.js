import { byId } from "./dom.js";

export async function get(path, options) {
  const response = await fetch(path, options);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

// Resolves to the answer. If the server refuses, it shows the reason and resolves to null.
export async function post(path, body) {
  try {
    return await get(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  } catch (error) {
    tell(error.message);
    return null;
  }
}

export const steer = (id, wish) => post(`api/tasks/${id}`, wish);

let hiding;
function tell(message) {
  const toast = byId("toast");
  toast.textContent = message;
  toast.togglePopover(false);
  toast.showPopover();
  clearTimeout(hiding);
  hiding = setTimeout(() => toast.togglePopover(false), 7000);
}
