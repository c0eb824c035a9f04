import { type Send, TRAFFIC_CLASSES, type TrafficClass } from '../../protocol/core/network.js';
import type { MembershipEffect } from '../../protocol/membership/io.js';
import type { Body } from '../../wire/codec.js';

export type NetworkOrder = Send<Body> | Extract<MembershipEffect, { type: 'keep' | 'resolve' | 'view' }>;

/** The class of every kind of message. It picks the message's queue between threads. */
const CLASS_OF: Record<Body['type'], TrafficClass> = {
  ping: 'watch',
  pingReq: 'watch',
  ack: 'watch',
  quorum: 'consensus',
  outdatedQuorum: 'consensus',
  digest: 'gossip',
  updates: 'gossip',
  gossipRequest: 'gossip',
  gossipResponse: 'gossip',
  wrongCluster: 'gossip',
  query: 'diagnostics',
  queryReply: 'diagnostics',
  messages: 'messages',
};

export const queueOf = ({ type }: Body): number => TRAFFIC_CLASSES.indexOf(CLASS_OF[type]);
