// The API's `bytes` travel as base64. In between they are strings with one character for each byte,
// as atob gives them, so a path that is not UTF-8 survives.

export function toArray(bytes: string): Uint8Array {
  const array = new Uint8Array(bytes.length);
  for (let i = 0; i < bytes.length; i++) array[i] = bytes.charCodeAt(i);
  return array;
}

export function fromArray(array: Uint8Array): string {
  let bytes = "";
  for (let i = 0; i < array.length; i += 8192)
    bytes += String.fromCharCode(...array.subarray(i, i + 8192));
  return bytes;
}

export const fromText = (text: string): string => fromArray(new TextEncoder().encode(text));

/** What is not UTF-8 is replaced. */
export const toText = (bytes: string): string => new TextDecoder().decode(toArray(bytes));

export const base64Url = (array: Uint8Array): string =>
  btoa(fromArray(array)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

export const randomText = (): string => base64Url(crypto.getRandomValues(new Uint8Array(32)));
