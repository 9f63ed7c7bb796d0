// Import a module from a table of sources. A notebook's widget and a file on disk have no URL to resolve "./x.js" from.
function load(sources, entry) {
  const urls = new Map();
  function urlOf(name) {
    if (!urls.has(name)) {
      const code = sources[name].replace(/ from "\.\/(\w+\.js)"/g, (_, other) => ` from "${urlOf(other)}"`);
      urls.set(name, URL.createObjectURL(new Blob([code], { type: "text/javascript" })));
    }
    return urls.get(name);
  }
  return import(urlOf(entry));
}
