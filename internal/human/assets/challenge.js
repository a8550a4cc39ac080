// Runs the check, trades its solution for a pass, and repeats the request.
const element = (id) => document.getElementById(id);
const check = element("check");
const settings = check.dataset;
const language = document.documentElement.lang;

function show(state) {
  for (const message of document.querySelectorAll("[role=status] > p")) message.hidden = message.id !== state;
  check.hidden = state !== "working" && state !== "passed";
  element("retry").hidden = state !== "failed" && state !== "cookies";
  element("continue").hidden = state !== "ask";
  element("leave").hidden = state !== "back" || history.length < 2;
}

// Each solver returns the body to post.
async function solvePuzzle() {
  await import(settings.script);
  if (language === "es") await import(settings.spanish);
  $altcha.algorithms.set("PBKDF2/SHA-256", () => new Worker(settings.worker));
  const widget = document.createElement("altcha-widget");
  widget.setAttribute("challenge", settings.challenge);
  widget.setAttribute("language", language === "es" ? "es-419" : "en");
  widget.setAttribute("auto", "onload");
  widget.setAttribute("configuration", JSON.stringify({ hideFooter: true, hideLogo: true, humanInteractionSignature: false, minDuration: 0 }));
  return new Promise((resolve, reject) => {
    widget.addEventListener("statechange", ({ detail }) => {
      if (detail.state === "verified") resolve(atob(detail.payload));
      if (detail.state === "error") reject(new Error("the puzzle was not solved"));
    });
    check.replaceChildren(widget);
  });
}

async function solveTurnstile() {
  if (!window.turnstile) {
    await new Promise((onload, onerror) => {
      document.head.append(Object.assign(document.createElement("script"), { src: settings.script, onload, onerror }));
    });
  }
  const holder = document.createElement("div");
  check.replaceChildren(holder);
  return new Promise((resolve, reject) => {
    turnstile.render(holder, {
      sitekey: settings.siteKey,
      language,
      size: holder.clientWidth < 300 ? "compact" : "flexible",
      callback: (token) => resolve(JSON.stringify({ token })),
      "error-callback": reject,
    });
  });
}

async function run() {
  if (!settings.siteKey && !isSecureContext) return show("insecure");
  show("working");
  try {
    const body = await (settings.siteKey ? solveTurnstile() : solvePuzzle());
    const granted = await fetch(settings.pass, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    if (!granted.ok) throw new Error(await granted.text());
    const kept = await fetch(settings.pass);
    if (!kept.ok) return show(kept.status === 403 ? "cookies" : "failed");
  } catch (error) {
    console.warn("aforo:", error);
    return show("failed");
  }
  if (settings.then === "back" || settings.then === "ask") return show(settings.then);
  show("passed");
  if (settings.then === "reload") return location.reload();
  // A field named "submit" hides the form's own method.
  HTMLFormElement.prototype.submit.call(element("repeat"));
}

element("retry").addEventListener("click", run);
element("continue").addEventListener("click", () => location.reload());
element("leave").addEventListener("click", () => history.back());
run();
