package interp_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores/bolt"
)

// must stands for a real program's handling of errors.
func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

func loadExample(source string, modules ...dsl.Module) *dsl.Program {
	return must(interp.Load(fstest.MapFS{"app.star": {Data: []byte(source)}}, "app.star", dsl.Options{Modules: modules}))
}

// openExample opens an engine as the package's example does.
func openExample(source string, modules ...dsl.Module) (engine *interp.Engine, stop func()) {
	dir := must(os.MkdirTemp("", "example"))
	store := must(bolt.Open(dir, bolt.Options{}))
	engine = must(interp.Open(context.Background(), store, loadExample(source, modules...), interp.Options{}))
	return engine, func() {
		_ = engine.Close(context.Background())
		_ = store.Close()
		_ = os.RemoveAll(dir)
	}
}

// A program is loaded from any fs.FS, such as an embed.FS, and run on a store.
func Example() {
	ctx := context.Background()
	files := fstest.MapFS{"app.star": {Data: []byte(`
Order = record("Order", sku = str, count = int)
workflow("quote", lambda order: {"cents": 2500 * order.count}, input = Order)
`)}}
	program := must(interp.Load(files, "app.star", dsl.Options{}))

	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir) //nolint:errcheck // an example's own files
	store := must(bolt.Open(dir, bolt.Options{}))
	defer store.Close() //nolint:errcheck // nothing is lost if it fails
	engine := must(interp.Open(ctx, store, program, interp.Options{}))
	defer engine.Close(ctx) //nolint:errcheck // likewise

	run := must(engine.Run(ctx, interp.Request{ID: "order-1", Input: map[string]any{"sku": "lamp", "count": 2}}))
	var quote struct {
		Cents int `json:"cents"`
	}
	if err := run.Decode(&quote); err != nil {
		log.Panic(err)
	}
	fmt.Println(run.Status, quote.Cents)
	// Output: finished 5000
}

func ExampleTool() {
	type Query struct {
		SKU string `json:"sku" doc:"The article's number"`
	}
	stock := interp.Tool("stock", func(_ context.Context, q Query) (int, error) {
		if q.SKU != "lamp" {
			return 0, dsl.Errorf("stock.unknown", "we do not sell the %s", q.SKU)
		}
		return 4, nil
	}, interp.ToolOptions{ReadOnly: true})
	engine, stop := openExample(`workflow("left", lambda sku: "%d left" % stock(sku = sku))`, stock)
	defer stop()

	fmt.Println(string(must(engine.Run(context.Background(), interp.Request{Input: "lamp"})).Output))
	fmt.Println(must(engine.Run(context.Background(), interp.Request{Input: "sofa"})).Error.Code)
	// Output:
	// "4 left"
	// stock.unknown
}

// A panic fails its own step. The branches beside it and the process go on.
func ExampleTool_panic() {
	divide := interp.Tool("divide", func(_ context.Context, n int) (int, error) { return 100 / n, nil }, interp.ToolOptions{ReadOnly: true})
	engine, stop := openExample(`workflow("all", each(step(divide, on_error = {"*": lambda error: error.code})))`, divide)
	defer stop()

	fmt.Println(string(must(engine.Run(context.Background(), interp.Request{Input: []int{5, 0, 10}})).Output))
	// Output: [20,"step.error",10]
}

func ExampleEngine_Resume() {
	ctx := context.Background()
	engine, stop := openExample(`workflow("refund", lambda cents: "paid" if pause("manager", cents).approved else "declined")`)
	defer stop()

	run := must(engine.Run(ctx, interp.Request{Input: 25000}))
	question := run.Pauses[0]
	fmt.Println(run.Status, question.Name, string(question.Payload))

	// This may be days later, in another process.
	must(engine.Resume(ctx, question.ID, map[string]bool{"approved": true}))
	fmt.Println(string(must(engine.Wait(ctx, run.ID)).Output))
	// Output:
	// paused manager 25000
	// "paid"
}

func ExampleEngine_Signal() {
	ctx := context.Background()
	engine, stop := openExample(`workflow("order", lambda _: "parcel " + wait_for("shipped", str))`)
	defer stop()

	id := must(engine.Start(ctx, interp.Request{}))
	if err := engine.Signal(ctx, id, "shipped", "P-17"); err != nil {
		log.Panic(err)
	}
	fmt.Println(string(must(engine.WaitEnd(ctx, id)).Output))
	// Output: "parcel P-17"
}

func ExampleEngine_Cancel() {
	ctx := context.Background()
	engine, stop := openExample(`workflow("remind", lambda _: sleep("7d"))`)
	defer stop()

	id := must(engine.Start(ctx, interp.Request{}))
	if err := engine.Cancel(ctx, id); err != nil {
		log.Panic(err)
	}
	fmt.Println(must(engine.WaitEnd(ctx, id)).Status)
	// Output: cancelled
}

func ExampleEngine_Reload() {
	ctx := context.Background()
	engine, stop := openExample(`workflow("say", [lambda _: pause("go", None), lambda _: "old"])`)
	defer stop()
	waiting := must(engine.Run(ctx, interp.Request{}))

	if err := engine.Reload(loadExample(`workflow("say", lambda _: "new")`)); err != nil {
		log.Panic(err)
	}
	must(engine.Resume(ctx, waiting.ID, map[string]bool{"approved": true}))
	fmt.Println(string(must(engine.Run(ctx, interp.Request{})).Output), string(must(engine.Wait(ctx, waiting.ID)).Output))
	// Output: "new" "old"
}

// A write that panics may have been made. Only one that is safe to repeat simply fails.
func ExampleToolOptions() {
	pay := func(context.Context, int) (string, error) { panic("halfway") }
	for _, options := range []interp.ToolOptions{{Idempotent: true}, {}} {
		engine, stop := openExample(`workflow("main", pay)`, interp.Tool("pay", pay, options))
		fmt.Println(must(engine.Run(context.Background(), interp.Request{Input: 100})).Status)
		stop()
	}
	// Output:
	// failed
	// paused
}
