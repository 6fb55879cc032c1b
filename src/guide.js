// Runs at the end of each page of `xrq::guide`. The page's links and pictures were written for `docs/`.
{
  const { parentElement: page, dataset } = document.currentScript;
  for (const link of page.querySelectorAll("a[href*='.md']:not([href*='://'])")) {
    const [, name, heading] = /^([\w-]+)\.md(#.*)?$/.exec(link.getAttribute("href")) ?? [];
    if (name) {
      link.href = `../${name.replaceAll("-", "_")}/index.html${heading ?? ""}`;
    } else {
      link.replaceWith(...link.childNodes, ` (${link.getAttribute("href").replace("../", "")} in the repository)`);
    }
  }
  // Rustdoc keeps some ids for itself, such as `variants`, and adds a number to a heading of that name.
  if (!document.getElementById(location.hash.slice(1))) {
    document.getElementById(`${location.hash.slice(1)}-1`)?.scrollIntoView();
  }
  // Rustdoc copies no pictures. They show if the source is on this machine, and are described otherwise.
  for (const picture of page.querySelectorAll("img[src^='images/']")) {
    const path = picture.getAttribute("src");
    picture.onerror = function () {
      picture.replaceWith(`Picture: ${picture.alt} (docs/${path} in the repository).`);
    };
    picture.src = `file://${dataset.docs.replace(/^(?!\/)/, "/")}${path}`;
  }
}
