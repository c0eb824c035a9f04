export { type ErrorCode, ForgeError } from './errors.js';
export { mergeViews, type ViewEntry } from './membership/merge.js';
export { PhiDetector } from './membership/phi.js';
export type { MemberRecord, Status } from './membership/record.js';
export type { DetectorSettings } from './membership/settings.js';
