// Requests to the app's server.

/** `place` names the field that the message belongs at, if any. */
export class Problem extends Error {
  constructor(message, place = "", isOffline = false) {
    super(message);
    Object.assign(this, { place, isOffline });
  }
}

/** `body` is a file, a form, or anything to send as JSON. */
export async function call(method, path, body, options = {}) {
  const isJson = body !== undefined && !(body instanceof Blob || body instanceof FormData);
  let response;
  try {
    response = await fetch(`/api/${path}`, {
      method,
      body: isJson ? JSON.stringify(body) : body,
      headers: isJson ? { "Content-Type": "application/json" } : {},
      ...options,
    });
  } catch {
    throw new Problem("Quadrat is not running. Start it again, and this page goes on by itself.", "", true);
  }
  const answer = await response
    .json()
    .catch(() => ({ error: `Quadrat refused this (${response.statusText}).` }));
  if (!response.ok) throw new Problem(answer.error, answer.place);
  return answer;
}

export function formOf(files, nameOf = (file) => file.name) {
  const form = new FormData();
  for (const file of files) form.append("files", file, nameOf(file));
  return form;
}

export function download(address) {
  Object.assign(document.createElement("a"), { href: address, download: "" }).click();
}

export function pictureOf(photo, kind) {
  return `/api/photos/${photo.id}/${kind}?v=${photo.version}`;
}
