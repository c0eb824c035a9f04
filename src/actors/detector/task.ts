export { phiOfEach as default } from '../../protocol/membership/view/phi.js';
