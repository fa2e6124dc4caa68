// A gallery draws one set of charts at a time, and only once it is near the window.
const dark = matchMedia("(prefers-color-scheme: dark)");

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function themed(layout) {
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(name);
  const axis = {
    automargin: true,
    zeroline: false,
    gridcolor: colour("--rule"),
    linecolor: colour("--rule"),
  };
  return {
    height: 330,
    margin: { l: 8, r: 12, t: 8, b: 8 },
    paper_bgcolor: colour("--page"),
    plot_bgcolor: colour("--page"),
    font: { family: "system-ui, sans-serif", size: 12, color: colour("--faint") },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", maxheight: 0.3 },
    hovermode: "closest",
    // On a touch screen, a drag should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
}

for (const gallery of document.querySelectorAll(".gallery")) {
  const sets = JSON.parse(gallery.querySelector("script").textContent);
  const picker = element("div", { className: "picker", hidden: sets.length < 2 });
  const stage = element("div", { className: "charts" });
  let chosen = 0;

  const draw = () => {
    [...picker.children].forEach((button, index) => (button.ariaPressed = index === chosen));
    stage.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
    const [name, charts] = structuredClone(sets[chosen]);
    const figures = charts.map(({ title }) => {
      const figure = element("figure");
      const caption = sets.length < 2 ? `${title}, ${name}` : title;
      figure.append(element("figcaption", { textContent: caption }), element("div"));
      return figure;
    });
    // All take their places first, as each chart measures the width that is left for it.
    stage.replaceChildren(...figures);
    charts.forEach(({ data, layout }, index) => {
      const config = { displayModeBar: false, responsive: true };
      Plotly.newPlot(figures[index].lastChild, data, themed(layout), config);
    });
  };

  sets.forEach(([name], index) => {
    const onclick = () => {
      chosen = index;
      draw();
    };
    picker.append(element("button", { textContent: name, onclick }));
  });
  gallery.append(picker, stage);
  gallery.hidden = false;

  const watcher = new IntersectionObserver(
    (seen) => {
      if (!seen.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      draw();
      dark.addEventListener("change", draw);
    },
    { rootMargin: "4000px" },
  );
  watcher.observe(gallery);
}
