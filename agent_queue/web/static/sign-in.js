// The token is sent in a header, so that it is in no address, and so in no history and no proxy's log.

const form = document.querySelector("form");
const REFUSALS = { 401: "That is not this board's token.", 403: "That is the agents' token. Use the one in url." };

function tokenIn(text) {
  const inLink = text.match(/[?&]token=([^&#"\s]*)/);
  return inLink ? decodeURIComponent(inLink[1]) : text.trim();
}

// Resolves to why it has failed, or to null once the answer has set the cookie.
async function signIn(text) {
  let headers;
  try {
    headers = new Headers({ Authorization: `Bearer ${tokenIn(text)}` });
  } catch {
    return REFUSALS[401];
  }
  const response = await fetch("./", { headers }).catch(() => null);
  if (response?.ok) return null;
  return REFUSALS[response?.status] ?? "The server does not answer.";
}

history.replaceState(null, "", `./${location.hash}`);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const refusal = await signIn(form.querySelector("input").value);
  if (refusal) form.querySelector("[role=alert]").textContent = refusal;
  else location.reload();
});
