import { collectGarbageRegularly } from '../runtime/garbage.js';

export { phiOfEach as default } from '../../protocol/membership/view/phi.js';

collectGarbageRegularly();
