// The HTML report in Chromium. With SCREENSHOTS set to a folder, each page is saved there as it was left.
import assert from "node:assert/strict";
import test, { after } from "node:test";
import axe from "axe-core";
import { drawn, openPage, startBrowser } from "./browser.js";
import { assertStaysText, newFolder, record, render, write } from "./command.js";

const browser = await startBrowser();
after(() => browser.close());

const pageOf = (...journals) => render(record(...journals), "html");

function pageTest(name, makeHtml, check, options) {
  test(name, async () => {
    const { page, problems } = await openPage(browser, write("report.html", makeHtml()), options);
    await check(page);
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name.replace(/\W+/g, "-")}.png`, fullPage: true });
    assert.deepEqual(problems, []);
    await page.close();
  });
}
const texts = (page, selector) => page.locator(selector).allTextContents();
const overflows = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);

// The share of the timeline's pixels that have a colour, given as [red, green, blue].
const painted = (page, colour) =>
  page.locator(".timeline canvas").evaluate((canvas, wanted) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) count += wanted.every((part, i) => data[at + i] === part);
    return (4 * count) / data.length;
  }, colour);

async function tabTo(page, selector) {
  for (let presses = 0; presses < 50; presses++) {
    await page.keyboard.press("Tab");
    if ((await page.locator(`${selector}:focus-visible`).count()) > 0) return;
  }
  assert.fail(`Tab never reached ${selector}`);
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await drawn(page);
}

const buggy = () => pageOf("buggy");
const tensors = () => pageOf("tensors");
const killed = () => pageOf("killed");

pageTest("findings come first, and then each chart", buggy, async (page) => {
  assert.deepEqual(await texts(page, "h2"), ["Findings", await page.locator(".context h2").textContent()]);
  assert.deepEqual(await texts(page, ".tag"), ["1. error[launch-grid]", "2. warning[leak]", "3. note[coverage]"]);
  assert.match((await texts(page, "#finding-1 mark"))[0], /^12 +gpu.launch\("vector_add"/);
  assert.match((await texts(page, ".u-legend"))[0], /PyTorch.*the program/s);
  assert.ok((await painted(page, [0x6a, 0xae, 0xe8])) > 0.02, "the program's layer");
  assert.ok((await painted(page, [0xf2, 0xa6, 0x5a])) > 0.01, "PyTorch's layer");
  assert.deepEqual((await texts(page, ".mark a")).sort(), ["1", "2", "3"]);
  assert.equal(await page.locator(".blocks span").count(), 256);
  assert.ok((await texts(page, ".flame g")).some((label) => label.includes("train.py:5 in load: 6 GiB")));
  assert.match((await texts(page, ".scroll tbody tr"))[0], /vector_add<float>.*104\.3%.*grid\.y: 68,360 of 65,535/);
});

pageTest("a context without tensors says nothing of them", buggy, async (page) => {
  const headings = ["Memory over time", "Blocks at the peak", "Who held the peak", "Kernels"];
  assert.deepEqual(await texts(page, ".context h3"), headings);
  assert.doesNotMatch((await texts(page, ".context"))[0], /tensors/);
});

pageTest("tensors are drawn over what the driver gave out", tensors, async (page) => {
  assert.match((await texts(page, "dl"))[0], /Peak live10 GiBPeak in tensors3 GiB/);
  assert.match((await texts(page, ".u-legend"))[0], /^time0.96 s.*the program.*PyTorch3.88 GiBin tensors3 GiB$/);
  assert.ok((await painted(page, [0x1c, 0x21, 0x28])) > 0.002, "the tensors' line");
  await tabTo(page, ".timeline");
  await press(page, "End");
  assert.match((await texts(page, ".u-legend"))[0], /in tensors0 B$/);
});

pageTest("the tensors' peak is shared out by line, op and layer", tensors, async (page) => {
  const rows = await page.locator(".tensors tbody tr").all();
  assert.deepEqual(await Promise.all(rows.map((row) => texts(row, "td"))), [
    ["train.py:11 in step", "aten::addmm", "gpt2.py:310 in forward", "1.5 GiB", "50%", "0 B", "480"],
    ["train.py:11 in step", "aten::native_layer_norm", "gpt2.py:921 in forward", "768 MiB", "25%", "0 B", "120"],
    ["train.py:5 in load", "", "", "512 MiB", "16.7%", "0 B", "148"],
    ["PyTorch's backward pass", "SqrtBackward0", "", "256 MiB", "8.3%", "0 B", "12"],
  ]);
  const frames = await texts(page, ".tensors .flame title");
  const expected = ["all 3 GiB: 3 GiB (100%)", "gpt2.py:921 in forward: 768 MiB (25%)", "aten::addmm: 1 GiB (33.3%)"];
  for (const frame of expected) assert.ok(frames.includes(frame), `${frame} is not in ${frames}`);
  assert.equal((await texts(page, ".flame title")).filter((frame) => frame.startsWith("all 10 GiB")).length, 1);
});

pageTest("a finding names the op and the layer beside its site", tensors, async (page) => {
  const [site] = await texts(page, "#finding-1 li");
  assert.equal(site, "called at train.py:11 in step, by aten::addmm (gpt2.py:310 in forward)");
});

pageTest("a killed process says what each stream was running", killed, async (page) => {
  assert.equal((await texts(page, ".context h3"))[0], "What was running at the end");
  const lines = await texts(page, ".activity li");
  assert.deepEqual(lines.slice(0, 3), [
    "default stream: 3.10 s in bump, launched at train.py:11 in step; 4 more queued",
    "stream 1: waits for another stream before tiled, launched at train.py:12 in step",
    "1 idle stream",
  ]);
  assert.match(lines[3], /^thread 4242: .* in cudaDeviceSynchronize at train\.py:12 in step$/);
});

for (const colorScheme of ["light", "dark"]) {
  const check = async (page) => {
    assert.equal(await page.locator("html").getAttribute("data-theme"), colorScheme);
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate("axe.run()");
    assert.deepEqual(
      violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`)),
      [],
    );
  };
  pageTest(`${colorScheme} passes axe, which checks contrast too`, buggy, check, { colorScheme });
  pageTest(`${colorScheme} passes axe with tensors`, tensors, check, { colorScheme });
}

pageTest("the keyboard reaches everything", buggy, async (page) => {
  await tabTo(page, "header button");
  await press(page, "Enter");
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");

  await tabTo(page, "summary");
  await press(page, "Enter");
  assert.match((await texts(page, "details[open]"))[0], /^allocated at train\.py:5.*"weights".*train\.py:16 in main/);

  await tabTo(page, ".timeline");
  await press(page, "End");
  assert.match((await texts(page, ".u-legend"))[0], /the program1 GiB/);
  await tabTo(page, ".mark a");
  const target = await page.locator(":focus").getAttribute("href");
  await press(page, "Enter");
  assert.equal(await page.locator(`${target}:focus`).count(), 1);

  await tabTo(page, ".blocks");
  await press(page, "ArrowRight");
  assert.match((await texts(page, ".readout"))[0], /^A block of 2 MiB: 768 KiB live.*train\.py:5/);

  await tabTo(page, ".flame");
  await press(page, "End", "Enter");
  await page.waitForFunction(() => document.querySelector(".flame .fade"));

  await tabTo(page, "th:nth-child(3) button");
  await press(page, "Enter");
  assert.deepEqual(await texts(page, ".scroll td:nth-child(3)"), ["1,200", "30", "0"]);
  await press(page, "Enter");
  assert.deepEqual(await texts(page, ".scroll td:nth-child(3)"), ["0", "30", "1,200"]);
});

for (const [name, makeHtml] of Object.entries({ buggy, tensors, killed })) {
  pageTest(`a phone needs no sideways scrolling: ${name}`, makeHtml, async (page) => {
    await page.setViewportSize({ width: 390, height: 800 });
    await page.waitForFunction(() => document.querySelector(".timeline canvas").clientWidth < 390);
    assert.equal(await overflows(page), false);
  });
}

pageTest(
  "hostile text stays text",
  () => pageOf("hostile", 2),
  async (page) => {
    await page.locator(".flame g").last().hover();
    for (const summary of await page.locator("summary").all()) await summary.click();
    assert.equal(await page.evaluate("window.attacked"), undefined);
    assert.equal(await page.locator("img, a:not([href^='#finding-'])").count(), 0);
    assert.equal(await page.locator("script").count(), 3);
    for (const selector of [".finding h3", ".context h2", ".finding li"])
      assertStaysText((await texts(page, selector))[0]);
    // A line and a layer are shown without their folders, which end at the last slash.
    const cells = (await texts(page, ".tensors td")).filter((cell) => cell.includes("<!--<img src=x onerror="));
    assert.equal(cells.length, 6, "a line, an op and a layer for each rank");
    assert.equal(await overflows(page), false);
  },
);

pageTest(
  "a hostile kernel's name stays text in its stream",
  () => pageOf("hostile-killed"),
  async (page) => {
    assert.match((await texts(page, ".activity li"))[0], /&amp;.*, launched at script><!--<img src=x onerror=/);
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await overflows(page), false);
  },
);

pageTest(
  "many ranks are listed, and a few drawn",
  () => pageOf("buggy", 64),
  async (page) => {
    assert.equal(await page.locator("#contexts tbody tr").count(), 64);
    assert.equal(await page.locator(".timeline canvas").count(), 8);
    assert.match((await texts(page, "#finding-1"))[0], /ranks 0-63 on node1/);
  },
);

function million() {
  const html = pageOf("million");
  assert.ok(Buffer.byteLength(html) < 5 * 2 ** 20);
  return html;
}
pageTest("a million allocations take under 5 MiB", million, async (page) => {
  assert.match((await texts(page, "dl"))[0], /Allocations1,000,00\d/);
  assert.equal(await page.locator(".finding:visible").count(), 20);
  await page.locator(".mark a[href='#finding-150']").press("Enter");
  assert.ok(await page.locator("#finding-150").isVisible());

  await page.getByRole("button", { name: "Launches" }).click();
  const firstPage = await texts(page, ".scroll td:nth-child(3)");
  await page.getByRole("button", { name: "Show all 2,000" }).click();
  const all = await texts(page, ".scroll td:nth-child(3)");
  assert.equal(all.length, 2000);
  assert.deepEqual(firstPage, all.sort((a, b) => b - a).slice(0, 100));
});

pageTest(
  "a job that watched nothing says so",
  () => render(newFolder(), "html", [], 2),
  async (page) => {
    assert.match((await texts(page, "header"))[0], /Failed: no CUDA process was watched/);
  },
);
