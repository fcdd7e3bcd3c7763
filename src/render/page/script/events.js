// Rebuilds the events around a moment. Those of blocks follow from lifetimes.

import { lowerBound } from "./order.js";

/**
 * @import { Device } from "./device.js"
 */

/**
 * @typedef {object} TraceEvent
 * @property {number} moment The moment that the event leads to.
 * @property {string} action
 * @property {number} bytes
 * @property {string} what
 */

/** With this many events on each side, the list fits beside the segments. */
const EVENTS_EACH_SIDE = 7;

/**
 * @param {Device} device
 * @param {number} moment
 * @returns {TraceEvent[]} They are in order.
 */
export function eventsAround(device, moment) {
  const length = 2 * EVENTS_EACH_SIDE;
  const first = Math.max(
    1,
    Math.min(moment - EVENTS_EACH_SIDE, device.end - length),
  );
  const last = Math.min(device.end, first + length);
  // One event can end a lifetime in both senses, or end one and start another.
  // The later entry for a moment wins.
  const events = [
    ...blockEvents(device, "free_completed", device.completed, first, last),
    ...blockEvents(device, "free_requested", device.released, first, last),
    ...blockEvents(device, "alloc", device.born, first, last),
    ...otherEvents(device, first, last),
  ];
  const byMoment = new Map(events.map((event) => [event.moment, event]));
  return [...byMoment.values()].sort((a, b) => a.moment - b.moment);
}

/**
 * @param {Device} device
 * @param {string} action
 * @param {ArrayLike<number>} moments When the action befalls each allocation.
 * @param {number} first
 * @param {number} last
 * @returns {TraceEvent[]}
 */
function blockEvents(device, action, moments, first, last) {
  const events = [];
  const bornSoFar = lowerBound(device.born, last + 1);
  for (let allocation = 0; allocation < bornSoFar; allocation++) {
    const moment = moments[allocation];
    if (first <= moment && moment <= last) {
      events.push({
        moment,
        action,
        bytes: device.sizeOf(allocation),
        what:
          action === "alloc"
            ? device.nameOf(allocation)
            : device.frees.describe(allocation),
      });
    }
  }
  return events;
}

/**
 * @param {Device} device
 * @param {number} first
 * @param {number} last
 * @returns {TraceEvent[]}
 */
function otherEvents(device, first, last) {
  const { others } = device;
  const events = [];
  const end = lowerBound(others.moment, last + 1);
  for (let index = lowerBound(others.moment, first); index < end; index++) {
    const action = device.header.actions[others.action[index]];
    const hasAddress = action.startsWith("segment");
    events.push({
      moment: others.moment[index],
      action,
      bytes: others.size[index],
      what: hasAddress ? device.hex(others.address[index]) : "",
    });
  }
  return events;
}
