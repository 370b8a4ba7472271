/* zjms: JMS for C programs, with no central broker. Start with zjms(7). */
#ifndef ZJMS_H
#define ZJMS_H

#include <zjms/body.h>
#include <zjms/browser.h>
#include <zjms/connection.h>
#include <zjms/consumer.h>
#include <zjms/context.h>
#include <zjms/destination.h>
#include <zjms/directory.h>
#include <zjms/error.h>
#include <zjms/factory.h>
#include <zjms/headers.h>
#include <zjms/message.h>
#include <zjms/producer.h>
#include <zjms/properties.h>
#include <zjms/requestor.h>
#include <zjms/send_options.h>
#include <zjms/session.h>
#include <zjms/types.h>
#include <zjms/value.h>
#include <zjms/version.h>
#include <zjms/xa.h>

#endif
