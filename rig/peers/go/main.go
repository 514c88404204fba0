// The pipeline as a strong team would tune it in Go: fasthttp, an auto-pipelined Lua gate, an answer
// that waits for Kafka, and batched inserts. It has no outbox, ledger cap, compensation or recovery.
package main

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/rueidis"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/valyala/fasthttp"
)

const schema = `CREATE TABLE coupons (
  campaign text COLLATE "C", user_id text COLLATE "C", code text COLLATE "C" NOT NULL UNIQUE,
  issued_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (campaign, user_id))`

const insert = `INSERT INTO coupons (campaign, user_id, code)
  SELECT * FROM unnest($1::text[], $2::text[], $3::text[]) ON CONFLICT (campaign, user_id) DO NOTHING`

var gate = rueidis.NewLuaScript(`
if redis.call('SISMEMBER', KEYS[2], ARGV[1]) == 1 then return 200 end
if tonumber(redis.call('GET', KEYS[1]) or '0') <= 0 then return 409 end
redis.call('DECR', KEYS[1]); redis.call('SADD', KEYS[2], ARGV[1]); return 202`)

var background = context.Background()

type claim struct {
	Campaign string `json:"campaign"`
	UserID   string `json:"user_id"`
}

type service struct {
	redis  rueidis.Client
	kafka  *kgo.Client
	db     *pgxpool.Pool
	bearer []byte

	mutex  sync.Mutex
	issued map[string]int
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func (s *service) claim(campaign string, body []byte) (int, string) {
	request := claim{Campaign: campaign}
	if json.Unmarshal(body, &request) != nil || request.UserID == "" {
		return 400, `{"code":"invalid"}`
	}
	keys := []string{"{" + campaign + "}:stock", "{" + campaign + "}:users"}
	status, err := gate.Exec(background, s.redis, keys, []string{request.UserID}).AsInt64()
	if status == 202 {
		record := &kgo.Record{Value: must(json.Marshal(request))}
		published := make(chan error, 1)
		s.kafka.Produce(background, record, func(_ *kgo.Record, err error) { published <- err })
		err = <-published
	}
	switch {
	case err != nil:
		return 503, `{"code":"unavailable"}`
	case status == 409:
		return 409, `{"code":"sold_out"}`
	}
	return int(status), `{"status":"accepted"}`
}

// join is the usual waiting room: a sorted set by time of arrival, which is lost with Redis.
func (s *service) join(queue string, body []byte) (int, string) {
	var request claim
	if json.Unmarshal(body, &request) != nil || request.UserID == "" {
		return 400, `{"code":"invalid"}`
	}
	add := s.redis.B().Zadd().Key(queue).Nx().ScoreMember().ScoreMember(float64(time.Now().UnixMicro()), request.UserID)
	rank := s.redis.B().Zrank().Key(queue).Member(request.UserID)
	ahead, err := s.redis.DoMulti(background, add.Build(), rank.Build())[1].AsInt64()
	if err != nil {
		return 503, `{"code":"unavailable"}`
	}
	return 200, fmt.Sprintf(`{"state":"waiting","ahead":%d}`, ahead)
}

func (s *service) create(body []byte) (int, string) {
	var campaign struct {
		ID       string
		Quantity int
	}
	if json.Unmarshal(body, &campaign) != nil {
		return 400, `{"code":"invalid"}`
	}
	set := s.redis.B().Set().Key("{" + campaign.ID + "}:stock").Value(fmt.Sprint(campaign.Quantity)).Build()
	must(s.redis.Do(background, set).ToString())
	return 201, "{}"
}

func (s *service) route(ctx *fasthttp.RequestCtx) (int, string) {
	if subtle.ConstantTimeCompare(ctx.Request.Header.Peek("Authorization"), s.bearer) != 1 {
		return 401, `{"code":"unauthorized"}`
	}
	path := string(ctx.Path())
	if queue, ok := strings.CutSuffix(path, "/entries"); ok {
		return s.join(queue, ctx.PostBody())
	}
	rest, named := strings.CutPrefix(path, "/v1/campaigns/")
	if !named {
		return s.create(ctx.PostBody())
	}
	if campaign, ok := strings.CutSuffix(rest, "/claims"); ok {
		return s.claim(campaign, ctx.PostBody())
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return 200, fmt.Sprintf(`{"issued":%d}`, s.issued[rest])
}

func (s *service) settle(consumer *kgo.Client) {
	for {
		var campaigns, users, codes []string
		for _, record := range consumer.PollRecords(background, 5000).Records() {
			var event claim
			if err := json.Unmarshal(record.Value, &event); err != nil {
				log.Fatal(err)
			}
			campaigns, users = append(campaigns, event.Campaign), append(users, event.UserID)
			codes = append(codes, rand.Text()[:14])
		}
		must(s.db.Exec(background, insert, campaigns, users, codes))
		s.mutex.Lock()
		for _, campaign := range campaigns {
			s.issued[campaign]++
		}
		s.mutex.Unlock()
	}
}

func main() {
	debug.SetGCPercent(400)
	topic, brokers := os.Getenv("FIRSTCOME_NAMESPACE"), kgo.SeedBrokers(os.Getenv("KAFKA_BROKERS"))
	redis := must(rueidis.ParseURL(os.Getenv("REDIS_URL")))
	redis.DisableCache, redis.PipelineMultiplex, redis.MaxFlushDelay = true, -1, 20*time.Microsecond
	s := &service{
		redis:  must(rueidis.NewClient(redis)),
		kafka:  must(kgo.NewClient(brokers, kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(2*time.Millisecond))),
		db:     must(pgxpool.New(background, os.Getenv("DATABASE_URL"))),
		bearer: []byte("Bearer " + os.Getenv("FIRSTCOME_ADMIN_KEY")),
		issued: map[string]int{},
	}
	must(s.db.Exec(background, schema))
	must(kadm.NewClient(s.kafka).CreateTopic(background, 3, 1, nil, topic))
	go s.settle(must(kgo.NewClient(brokers, kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic),
		kgo.FetchMinBytes(200_000), kgo.FetchMaxWait(50*time.Millisecond))))

	listener := must(net.Listen("tcp", os.Getenv("FIRSTCOME_LISTEN")))
	log.Print("Started")
	log.Fatal(fasthttp.Serve(listener, func(ctx *fasthttp.RequestCtx) {
		status, body := s.route(ctx)
		ctx.SetStatusCode(status)
		ctx.SetContentType("application/json")
		ctx.SetBodyString(body)
	}))
}
