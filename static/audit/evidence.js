// Opens every fold for printing, in browsers whose CSS can't.
let closed = [];
addEventListener("beforeprint", () => {
  closed = [...closed, ...document.querySelectorAll("main details:not([open])")];
  for (const fold of closed) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of closed.splice(0)) fold.open = false;
});
