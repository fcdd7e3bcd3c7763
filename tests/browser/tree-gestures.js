// Points at the rows of the tree, and reads them, as a person does.

export const LAPTOP = { width: 1366, height: 650 };

export function rowNamed(page, hasText) {
  return page.getByRole("treeitem").filter({ hasText }).first();
}

/** Reads the names as they are on the screen, without the closing rows. */
export function namesOfRows(page) {
  return page
    .locator("[role=treeitem] .name:has(.step)")
    .evaluateAll((names) =>
      names.map(({ textContent }) => textContent.replace(/^[▾▸]/, "")),
    );
}

/** Scrolls to an element, and gives the point at its middle. */
export async function middleOf(locator) {
  await locator.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

export async function clickOn(locator) {
  const { x, y } = await middleOf(locator);
  await locator.page().mouse.click(x, y);
}

/** Tells whether an element's middle is in the window with nothing over it. */
export function isInSight(locator) {
  return locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(
      document.elementFromPoint(x + width / 2, y + height / 2),
    );
  });
}

export async function search(page, text) {
  await clickOn(page.getByLabel("Search"));
  await page.keyboard.press("ControlOrMeta+A");
  await page.keyboard.press("Backspace");
  await page.keyboard.type(text);
}
