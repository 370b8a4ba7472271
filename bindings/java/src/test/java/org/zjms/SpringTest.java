package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.support.BeanDefinitionBuilder;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.SendTo;

class SpringTest extends HomeFixture {
    @Configuration
    @EnableJms
    static class Application {
        @Bean
        DefaultJmsListenerContainerFactory jmsListenerContainerFactory(ConnectionFactory connections) {
            DefaultJmsListenerContainerFactory containers = new DefaultJmsListenerContainerFactory();
            containers.setConnectionFactory(connections);
            containers.setSessionTransacted(true);
            containers.setErrorHandler(failure -> {});
            return containers;
        }

        @JmsListener(destination = "orders", concurrency = "2")
        @SendTo("invoices")
        String bill(String order, @Header("JMSXDeliveryCount") int count) {
            if (count == 1) {
                throw new ArithmeticException("the test's own failure");
            }
            return order + " on delivery " + count;
        }
    }

    @Test
    void aTemplateSendsAndReceivesEachKindOfPayload() {
        CachingConnectionFactory cached = new CachingConnectionFactory(factory);
        for (ConnectionFactory connections : new ConnectionFactory[] {factory, cached}) {
            JmsTemplate template = new JmsTemplate(connections);
            template.setReceiveTimeout(PATIENCE_MS);
            for (Object payload : new Object[] {"tin", Map.of("qty", 12), 12L}) {
                template.convertAndSend("q", payload);
                assertEquals(payload, template.receiveAndConvert("q"));
            }
        }
        cached.destroy();
    }

    @Test
    void aListenerThatFailsIsRolledBackAndThenReplies() throws Exception {
        try (AnnotationConfigApplicationContext spring = new AnnotationConfigApplicationContext()) {
            spring.registerBeanDefinition(
                    "connections",
                    BeanDefinitionBuilder.genericBeanDefinition(ZjmsConnectionFactory.class)
                            .addPropertyValue("home", home.folder().toString())
                            .addPropertyValue("settings", Map.of("send_timeout", "30s"))
                            .getBeanDefinition());
            spring.register(Application.class);
            spring.refresh();
            JmsTemplate template = new JmsTemplate(spring.getBean(ConnectionFactory.class));
            template.setReceiveTimeout(PATIENCE_MS);

            template.convertAndSend("orders", "tin");
            assertEquals("tin on delivery 2", template.receiveAndConvert("invoices"));

            Message reply = template.sendAndReceive("orders", session -> session.createTextMessage("zinc"));
            assertEquals("zinc on delivery 2", reply.getBody(String.class));
        }
    }
}
