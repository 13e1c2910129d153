// Only HTML that the server has escaped goes into innerHTML. Forms are never replaced, so typing is never disturbed.
const POLL_MS = 500, PATIENCE_MS = 10000;
const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);
const tell = byId("tell");
let state = first;
let typedFor = null; // the proposal that was shown as the operator began to type
let verdictBasis = null, regionKey = null, isDrawing = false, requests = 0, lastShown = 0;

async function send(path, form, signal) {
  const headers = { "X-Token": token, "Content-Type": "application/json" };
  const response = await fetch(path, { headers, signal, ...(form && { method: "POST", body: JSON.stringify(form) }) });
  if (!response.ok && response.status !== 400) throw new Error(response.statusText);
  return { ok: response.ok, ...(await response.json()) };
}

function say(notice, message, tone = "") {
  notice.textContent = message;
  notice.className = `notice ${tone}`;
}

function show(next) {
  if (next.plant !== first.plant) return location.reload(); // the forms are for another plant
  const focused = document.activeElement.id;
  for (const [name, html] of Object.entries(next.parts)) {
    if (html !== state.parts[name] && byId(name)) byId(name).innerHTML = html;
  }
  if (focused && document.activeElement === document.body) byId(focused)?.focus();
  state = next;
  for (const button of document.querySelectorAll("[data-wish]")) {
    button.setAttribute("aria-disabled", !state.offers[button.dataset.wish]);
  }
  document.body.classList.toggle("driven", state.is_driven);
  if (!tell) return;
  byId("by-hand").hidden = state.is_driven;
  tell.querySelector("fieldset").hidden = state.is_done;
  showOutdated();
  if (verdictBasis < state.basis) byId("verdict").replaceChildren();
  drawRegion();
}

function showOutdated() {
  byId("outdated").hidden = typedFor === null || state.id === null || typedFor === state.id;
  byId("outdated").querySelector("b").textContent = typedFor;
}

async function drawRegion() {
  const path = `region?across=${byId("across").value}&up=${byId("up").value}`;
  const key = `${path} ${state.region}`;
  if (isDrawing || key === regionKey) return;
  isDrawing = true;
  byId("region").setAttribute("aria-busy", true);
  const answer = await send(path).catch(() => null);
  isDrawing = false;
  if (!answer || answer.html === null) return;
  byId("region").removeAttribute("aria-busy");
  regionKey = key;
  if (answer.ok) byId("region").innerHTML = answer.html;
  else byId("region").textContent = answer.message;
}

async function refresh() {
  const number = ++requests;
  const next = await send("state", null, AbortSignal.timeout(PATIENCE_MS)).catch(() => null);
  if (number < lastShown) return;
  lastShown = number;
  byId("offline").hidden = Boolean(next?.ok);
  document.body.classList.toggle("offline", !next?.ok);
  if (next?.ok) show(next);
}

async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
}

async function act(path, fields, notice) {
  const lost = { message: "The server has not answered, so this may not have been done. Try again." };
  const answer = await send(path, fields).catch(() => lost);
  say(notice, answer.message ?? "", !answer.ok ? "bad" : answer.is_good ? "good" : "warn");
  return answer;
}

async function submit(form) {
  const fields = Object.fromEntries(new FormData(form));
  const notice = form.querySelector("p[role=status]");
  if (form === tell) {
    if (typedFor === null) return say(notice, "Type the readings once a setting is shown, and has been set.", "bad");
    fields.id = String(typedFor);
  }
  for (const field of form.elements) field.removeAttribute("aria-invalid");
  say(notice, "Working…");
  const answer = await act(form.getAttribute("action"), fields, notice);
  const mistyped = answer.field && form.elements[answer.field];
  if (mistyped) {
    mistyped.setAttribute("aria-invalid", true);
    mistyped.closest("details")?.setAttribute("open", "");
    mistyped.select();
    mistyped.focus();
  } else if (answer.html) {
    byId("verdict").innerHTML = answer.html;
    verdictBasis = answer.basis;
  } else if (answer.ok && form !== byId("conditions")) {
    form.reset();
    form.querySelector("input, textarea").focus();
    if (form !== tell && tell) say(tell.querySelector("p[role=status]"), "");
  }
  await refresh();
}

for (const form of document.forms) {
  let isBusy = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    await submit(form).finally(() => (isBusy = false));
  });
}
for (const button of document.querySelectorAll("[data-wish]")) {
  button.addEventListener("click", async () => {
    if (button.getAttribute("aria-disabled") === "true") return;
    await act(button.dataset.wish, {}, byId("wish-outcome"));
    await refresh();
  });
}
if (tell) {
  tell.addEventListener("input", () => (typedFor ??= state.id));
  tell.addEventListener("reset", () => {
    typedFor = null;
    showOutdated();
  });
  byId("own").addEventListener("input", () => byId("verdict").replaceChildren());
  for (const axis of ["across", "up"]) byId(axis).addEventListener("change", drawRegion);
}
show(first);
setTimeout(poll, POLL_MS);
