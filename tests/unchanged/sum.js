// As sum.c.
const turns = Number(require('fs').readFileSync(process.argv[2], 'utf8'));
let sum = 0;
for (let i = 0; i < turns; i++) sum = (sum * 31 + (i ^ sum >> 7)) | 0;
console.log(sum, require('os').cpus().length, process.env.HOME);
