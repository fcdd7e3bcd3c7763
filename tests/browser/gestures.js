// Does to a page what a person does, and reads what they would see.

export function show(page, view) {
  return page.getByRole("tab", { name: view }).click();
}

export function press(page, button) {
  return page.getByRole("button", { name: button }).click();
}

export function choose(page, menu, value) {
  return page.getByLabel(menu, { exact: true }).selectOption(value);
}

export function pixels(page) {
  return page
    .locator("#timeline canvas")
    .evaluate((canvas) => canvas.toDataURL());
}

export async function widthOf(locator) {
  return Math.round((await locator.boundingBox()).width);
}

export async function drag(page, { fromX, toX, y }) {
  await page.mouse.move(fromX, y);
  await page.mouse.down();
  await page.mouse.move(toX, y, { steps: 3 });
  await page.mouse.up();
}

/** Presses and releases the mouse on an element, wherever that then is. */
export async function clickMiddle(page, locator) {
  await locator.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await locator.boundingBox();
  await page.mouse.click(x + width / 2, y + height / 2, { delay: 30 });
}
