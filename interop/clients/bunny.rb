require "bunny"

action, host, port, name, *bodies = ARGV
connection = Bunny.new(host: host, port: Integer(port)).start
channel = connection.create_channel
queue = channel.queue(name, durable: true)
if action == "publish"
  channel.confirm_select
  bodies.each { |body| queue.publish(body) }
  abort "a message was refused" unless channel.wait_for_confirms
else
  inbox = Thread::Queue.new
  queue.subscribe(manual_ack: true) { |delivery, _, body| inbox << [delivery, body] }
  Integer(bodies[0]).times do
    delivery, body = inbox.pop
    puts body
    channel.ack(delivery.delivery_tag)
  end
end
connection.close
