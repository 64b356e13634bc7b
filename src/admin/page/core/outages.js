// What the server says is down.

/** A sentence for each outage, for the banner. @returns {Promise<string[]>} */
export async function outages() {
  return [];
}
