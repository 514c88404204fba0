package recipe;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/**
 * The widely taught recipe: SADD, INCR, publish, and a listener that inserts a row a record.
 * It checks no key and answers without waiting for Kafka.
 */
@SpringBootApplication
@RestController
@RequestMapping("/v1/campaigns")
public class Recipe {
  private static final String TOPIC = System.getenv("FIRSTCOME_NAMESPACE");

  record Campaign(String id, long quantity) {}

  record Claim(@JsonProperty("user_id") String userId) {}

  private final StringRedisTemplate redis;
  private final KafkaTemplate<String, String> kafka;
  private final JdbcTemplate db;
  private final Map<String, Long> quantities = new ConcurrentHashMap<>();
  private final Map<String, Long> issued = new ConcurrentHashMap<>();

  Recipe(StringRedisTemplate redis, KafkaTemplate<String, String> kafka, JdbcTemplate db) {
    this.redis = redis;
    this.kafka = kafka;
    this.db = db;
    db.execute("CREATE TABLE coupons (campaign text, user_id text, code text NOT NULL UNIQUE,"
        + " issued_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (campaign, user_id))");
  }

  @Bean
  static NewTopic topic() {
    return new NewTopic(TOPIC, 3, (short) 1);
  }

  @PostMapping
  ResponseEntity<String> create(@RequestBody Campaign campaign) {
    quantities.put(campaign.id(), campaign.quantity());
    return ResponseEntity.status(201).body("{}");
  }

  @GetMapping("/{id}")
  Map<String, Long> read(@PathVariable String id) {
    return Map.of("issued", issued.getOrDefault(id, 0L));
  }

  @PostMapping("/{id}/claims")
  ResponseEntity<String> claim(@PathVariable String id, @RequestBody Claim claim) {
    if (redis.opsForSet().add(id + ":users", claim.userId()) == 0) {
      return ResponseEntity.ok("{\"status\":\"applied\"}");
    }
    if (redis.opsForValue().increment(id + ":count") > quantities.get(id)) {
      return ResponseEntity.status(409).body("{\"code\":\"sold_out\"}");
    }
    kafka.send(TOPIC, claim.userId(), id);
    return ResponseEntity.accepted().body("{\"status\":\"accepted\"}");
  }

  @KafkaListener(
      topics = "${FIRSTCOME_NAMESPACE}",
      groupId = "${FIRSTCOME_NAMESPACE}",
      concurrency = "3")
  void settle(ConsumerRecord<String, String> event) {
    db.update("INSERT INTO coupons (campaign, user_id, code) VALUES (?, ?, ?)",
        event.value(), event.key(), UUID.randomUUID().toString());
    issued.merge(event.value(), 1L, Long::sum);
  }

  static void main(String[] arguments) {
    SpringApplication.run(Recipe.class, arguments);
  }
}
