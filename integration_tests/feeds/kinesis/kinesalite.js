// kinesalite on a free loopback port, which it prints. Each line of input moves its clock on by that many hours.
// It ends with its input, so it cannot outlive the tests.
const realNow = Date.now
let ahead = 0
Date.now = () => realNow() + ahead

const server = require('kinesalite')({createStreamMs: 0, deleteStreamMs: 0, updateStreamMs: 0, shardLimit: 1000})
server.prependListener('request', (_, response) => response.setHeader('Date', new Date(Date.now()).toUTCString()))
server.listen(0, '127.0.0.1', () => console.log(server.address().port))

require('readline').createInterface({input: process.stdin})
  .on('line', hours => console.log(ahead += hours * 3600000))
  .on('close', () => process.exit())
