const form = document.getElementById("ask");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  // Fresh elements, so that an earlier call that is still streaming writes elsewhere.
  const [reply, bill] = ["reply", "bill"].map((id) => {
    const old = document.getElementById(id);
    const fresh = old.cloneNode(false);
    old.replaceWith(fresh);
    return fresh;
  });
  const response = await fetch("/v1/chat/completions", {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-API-Key": form.key.value },
    body: JSON.stringify({ stream: true, messages: [{ role: "user", content: form.question.value }] }),
  });
  if (!response.ok) {
    const problem = await response.json();
    reply.textContent = `${response.status}: ${problem.detail ?? problem.title}`;
    return;
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    for (const data of events.filter((e) => e.startsWith("data: {"))) {
      const chunk = JSON.parse(data.slice("data: ".length));
      reply.textContent += chunk.choices[0]?.delta.content ?? "";
      if (chunk.usage) bill.textContent = `Charged ${chunk.usage.total_tokens} tokens.`;
    }
  }
});
