// Guards a form on a cached or static page. Put this inside the form:
//   <script src="/.aforo/form.js" data-rule="contact" defer></script>
// Outside any form, it guards every form on the page that posts to this site.
// A policy with only one form needs no data-rule.
(async () => {
  const script = document.currentScript;
  const address = new URL("form", script.src);
  if (script.dataset.rule) address.searchParams.set("rule", script.dataset.rule);

  const answer = await fetch(address, { credentials: "include" });
  const { name, field, detail } = await answer.json();
  if (!answer.ok) return console.error("aforo:", detail);
  if (!name) return;

  if (document.readyState === "loading") {
    await new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
  }
  // A form's fields hide its own properties, such as "action" and "method".
  const { getAttribute, querySelector, insertAdjacentHTML } = Element.prototype;
  const postsHere = (form) => new URL(getAttribute.call(form, "action") ?? "", document.baseURI).origin === address.origin;
  const own = script.closest("form");
  for (const form of own ? [own] : [...document.querySelectorAll("form[method=post i]")].filter(postsHere)) {
    if (!querySelector.call(form, `[name="${CSS.escape(name)}"]`)) insertAdjacentHTML.call(form, "beforeend", field);
  }
})();
