const amqp = require("amqplib");

async function main([action, hostname, port, queue, ...bodies]) {
  const connection = await amqp.connect({ hostname, port: Number(port) });
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(queue, { durable: true });
  if (action === "publish") {
    for (const body of bodies) channel.sendToQueue(queue, Buffer.from(body), { persistent: true });
    await channel.waitForConfirms();
  } else {
    let left = Number(bodies[0]);
    await new Promise((resolve) =>
      channel.consume(queue, (message) => {
        console.log(message.content.toString());
        channel.ack(message);
        if (--left === 0) resolve();
      }),
    );
  }
  await channel.close();
  await connection.close();
}

main(process.argv.slice(2));
