// Focus, scrolling and the drawer all keep clear of the decision bar, whatever its height.
const bar = document.querySelector(".decision");
if (bar) {
  new ResizeObserver(() => {
    document.documentElement.style.setProperty("--footer", `${bar.offsetHeight}px`);
  }).observe(bar);
}
