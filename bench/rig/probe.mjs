// Preloaded into each measured process. Plain JavaScript, so that no loader runs beside the built product.
const report = () => process.connected && process.send(process.cpuUsage());
process.on('message', report).on('exit', report);
process.on('disconnect', () => process.exit(1));
process.channel.unref();
