// The text on this page whose contrast with its background is under WCAG's 4.5 to 1.
() => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const linear = (c) => (c <= 10 ? c / 3294 : (c / 269 + 0.0521) ** 2.4);
  const luminance = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);
  const background = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? background(element.parentElement) : colour;
  };
  const contrast = (element) => {
    const colours = [channels(getComputedStyle(element).color), background(element)];
    const [dark, light] = colours.map(luminance).sort((a, b) => a - b);
    return (light + 0.05) / (dark + 0.05);
  };
  const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim());
  const written = [...document.body.querySelectorAll(":not(.spoken)")].filter(hasText);
  return written.filter((element) => contrast(element) < 4.5).map((element) => element.outerHTML);
};
