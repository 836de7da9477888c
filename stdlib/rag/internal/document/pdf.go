package document

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/text/unicode/norm"
)

const pdfWorkers = 4

// ErrTemporary marks a failure that says nothing about the file, which should
// be read again next time even if it has not changed.
var ErrTemporary = errors.New("the PDF reader could not start")

// pdfReader runs PDFium in a WebAssembly sandbox with no files. Compiling it
// takes seconds, so that waits for the first PDF.
type pdfReader struct {
	cacheDir string

	once  sync.Once
	cache wazero.CompilationCache
	pool  pdfium.Pool
	err   error

	turns    chan struct{} // keeps the pool from making an instance for a waiter, with another's memory
	starting sync.Mutex
	memory   *sandboxMemory // for the instance that is starting
}

func (p *pdfReader) start() {
	config := wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithCloseOnContextDone(true)
	if p.cacheDir != "" {
		if p.cache, p.err = wazero.NewCompilationCacheWithDir(p.cacheDir); p.err != nil {
			return
		}
		config = config.WithCompilationCache(p.cache)
	}
	p.turns = make(chan struct{}, pdfWorkers)
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return p.memory })
	p.pool, p.err = webassembly.Init(webassembly.Config{
		Context:       experimental.WithCompilationWorkers(experimental.WithMemoryAllocator(context.Background(), allocator), pdfWorkers),
		MaxIdle:       pdfWorkers,
		MaxTotal:      pdfWorkers,
		RuntimeConfig: config,
		FSConfig:      wazero.NewFSConfig(),
		Stdout:        io.Discard,
		Stderr:        io.Discard,
	})
}

func (p *pdfReader) close() {
	// Both only free memory.
	if p.pool != nil {
		_ = p.pool.Close()
	}
	if p.cache != nil {
		_ = p.cache.Close(context.Background())
	}
}

func (p *pdfReader) instance(ctx context.Context, memory *sandboxMemory) (pdfium.Pdfium, error) {
	p.starting.Lock()
	defer p.starting.Unlock()
	p.memory = memory
	defer func() { p.memory = nil }()
	return p.pool.GetInstanceWithContext(ctx)
}

func (p *pdfReader) pages(ctx context.Context, data []byte, patience time.Duration) (pages []pdfPage, err error) {
	if p.once.Do(p.start); p.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTemporary, p.err)
	}
	p.turns <- struct{}{}
	defer func() { <-p.turns }()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limit := pdfBytes(len(data))
	instance, err := p.instance(ctx, &sandboxMemory{limit: limit, full: func() { stop(tooMuch(fmt.Sprint(limit>>20, " MiB"))) }})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTemporary, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, tooMuch(patience.String()))
	defer cancel()
	// Kill is the library's way to stop a call, but from another goroutine it frees what the call is using.
	reflect.ValueOf(instance.GetImplementation()).Elem().FieldByName("Context").Set(reflect.ValueOf(ctx))
	defer func() {
		_ = instance.Kill() // It fails only for an instance that is closed.
		if ctx.Err() != nil {
			pages, err = nil, context.Cause(ctx)
		}
	}()

	doc, err := instance.OpenDocument(&requests.OpenDocument{File: &data})
	if errors.Is(err, pdferrors.ErrPassword) {
		return nil, errors.New("it needs a password; save a copy without one")
	} else if err != nil {
		return nil, fmt.Errorf("it is damaged or is not a PDF (%w)", err)
	}
	count, err := instance.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: doc.Document})
	if err != nil {
		return nil, fmt.Errorf("it is damaged (%w)", err)
	}
	total := 0
	for i := range count.PageCount {
		at := requests.Page{ByIndex: &requests.PageByIndex{Document: doc.Document, Index: i}}
		page, err := instance.GetPageText(&requests.GetPageText{Page: at})
		if err != nil {
			return nil, fmt.Errorf("page %d is damaged; save the file again", i+1)
		}
		if total += len(page.Text); total > MaxSize {
			return nil, fmt.Errorf("it has more than %d MiB of text; split it into several files", MaxSize>>20)
		}
		pages = append(pages, pdfPage{page.Text, isEmpty(page.Text) && hasImage(instance, at)})
	}
	return pages, nil
}

func tooMuch(limit string) error {
	return fmt.Errorf("reading it takes more than %s, the most for a PDF of its size; split it, or save it again without its drawings", limit)
}

type pdfPage struct {
	text string
	scan bool // it has an image and no text
}

func hasImage(instance pdfium.Pdfium, page requests.Page) bool {
	objects, err := instance.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: page})
	for i := 0; err == nil && i < objects.Count; i++ {
		object, err := instance.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: page, Index: i})
		if err != nil {
			break
		}
		kind, err := instance.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object.PageObject})
		if err == nil && kind.Type == enums.FPDF_PAGEOBJ_IMAGE {
			return true
		}
	}
	return false
}

// readPDF chunks each page on its own, so that a citation names one page.
func (r *Reader) readPDF(ctx context.Context, src io.Reader, emit func(Chunk)) error {
	data, err := readAll(src)
	if err != nil {
		return err
	}
	pages, err := r.pdf.pages(ctx, data, pdfTime(len(data)))
	if err != nil {
		return err
	}
	// PDFium puts U+0002 or U+FFFE where a word was hyphenated at a line's end.
	tidy := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x02", "", "\ufffe", "", "\x00", "")
	found := false
	skipped := Skipped{Unit: "page"}
	for i, page := range pages {
		if page.scan && i > 0 { // a picture on the first page is a cover
			if skipped.Count++; skipped.First == nil {
				skipped.First = fmt.Errorf("page %d is an image with no text, as is usual for a scan; run the file through OCR", i+1)
			}
		}
		r.emitProse("page="+strconv.Itoa(i+1), "", norm.NFC.String(tidy.Replace(page.text)), func(c Chunk) {
			found = true
			emit(c)
		})
	}
	if !found {
		return errors.New("it has no text, as is usual for a scan; run it through OCR")
	} else if skipped.Count > 0 {
		return &skipped
	}
	return nil
}
