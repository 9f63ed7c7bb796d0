// Requests to `flowscope serve`. Addresses are relative, so that the page also works behind a proxy.

export const address = (path, query) => `api/${path}?${new URLSearchParams(query)}`;

async function answer(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  const found = await response.json().catch(() => ({ error: `The server failed with status ${response.status}.` }));
  if (found.error) throw new Error(found.error);
  return found;
}

export const get = (path, query = {}) => answer(address(path, query));

export const post = (path, request) =>
  answer(`api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
  });
