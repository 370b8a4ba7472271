noinst_PROGRAMS += examples/durable-subscriber
examples_durable_subscriber_LDADD = libzjms.la
examples_durable_subscriber_LDFLAGS = -no-install

noinst_PROGRAMS += examples/hello
examples_hello_LDADD = libzjms.la
examples_hello_LDFLAGS = -no-install

noinst_PROGRAMS += examples/market-data
examples_market_data_LDADD = libzjms.la
examples_market_data_LDFLAGS = -no-install

noinst_PROGRAMS += examples/order-pipeline
examples_order_pipeline_LDADD = libzjms.la
examples_order_pipeline_LDFLAGS = -no-install

noinst_PROGRAMS += examples/poll-loop
examples_poll_loop_LDADD = libzjms.la
examples_poll_loop_LDFLAGS = -no-install

noinst_PROGRAMS += examples/publisher
examples_publisher_LDADD = libzjms.la
examples_publisher_LDFLAGS = -no-install

noinst_PROGRAMS += examples/queue-receiver
examples_queue_receiver_LDADD = libzjms.la
examples_queue_receiver_LDFLAGS = -no-install

noinst_PROGRAMS += examples/queue-sender
examples_queue_sender_LDADD = libzjms.la
examples_queue_sender_LDFLAGS = -no-install

noinst_PROGRAMS += examples/request-reply
examples_request_reply_LDADD = libzjms.la
examples_request_reply_LDFLAGS = -no-install

noinst_PROGRAMS += examples/subscriber
examples_subscriber_LDADD = libzjms.la
examples_subscriber_LDFLAGS = -no-install

noinst_PROGRAMS += examples/worker-pool
examples_worker_pool_LDADD = libzjms.la
examples_worker_pool_LDFLAGS = -no-install -pthread
