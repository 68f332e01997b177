// Draws each `.plot` with Plotly, which is large, and so is fetched only once one comes into view.
const CONFIG = { displayModeBar: false, showSendToCloud: false, showTips: false };
let loading;

function loadPlotly() {
  return (loading ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = document.querySelector("[data-plotly]").dataset.plotly;
    script.addEventListener("load", resolve);
    script.addEventListener("error", reject);
    // Or it would hold up the page's own load, and with that everything that waits for it.
    if (document.readyState === "complete") document.head.append(script);
    else addEventListener("load", () => document.head.append(script));
  }));
}

// Plotly can't read CSS variables, so the figure's are turned into the current theme's colours.
function figureOf(plot) {
  const figure = JSON.parse(plot.dataset.figure, (key, value) => {
    if (!key.endsWith("color")) return value;
    plot.style.color = value;
    return getComputedStyle(plot).color;
  });
  plot.style.color = "";
  return figure;
}

async function draw(plot) {
  await Promise.all([loadPlotly(), document.fonts.ready]);
  if (!plot.isConnected || !plot.clientWidth) return;
  const { data, layout } = figureOf(plot);
  layout.width = plot.clientWidth;
  if (layout.width < 620) layout.xaxis.tickvals = layout.xaxis.tickvals.slice(0, 1);
  if (layout.width < 420) Object.assign(layout, { annotations: [], margin: { ...layout.margin, r: 8 } });
  await Plotly.react(plot, data, layout, CONFIG);
}

const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target)));
const seen = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) resized.observe(target);
});
const watch = (part) => part.querySelectorAll(".plot").forEach((plot) => seen.observe(plot));
const redraw = () => document.querySelectorAll(".js-plotly-plot").forEach(draw);

watch(document);
document.addEventListener("htmx:load", ({ target }) => watch(target));
document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
  if (target.matches?.(".js-plotly-plot")) Plotly.purge(target);
});
document.addEventListener("themechange", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
