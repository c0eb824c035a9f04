export { type ErrorCode, ForgeError } from './core/errors.js';
export { mergeViews, type ViewEntry } from './membership/view/merge.js';
export { PhiDetector } from './membership/view/phi.js';
export type { MemberRecord, Status } from './membership/view/record.js';
export type { DetectorSettings } from './membership/view/settings.js';
