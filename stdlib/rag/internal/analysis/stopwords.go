package analysis

// Stop words are the function words of a question: articles, pronouns,
// auxiliaries, question words and the commonest prepositions.
const (
	englishStopWords = " a about after again all also am an and any anyone anything are arent as at be because been " +
		"before being between both but by can cannot cant could couldnt did didnt do does doesnt doing " +
		"dont during each either else for from had has hasnt have havent having he her here hers him his " +
		"how however i if in into is isnt it its itself just may me might more most much must my myself " +
		"no nor not of on onto or other our ours please shall she should shouldnt so some such than that " +
		"the their theirs them themselves then there these they this those through thus to too upon very " +
		"was wasnt we were werent what when where whether which while who whom whose why will with within " +
		"wont would wouldnt you your yours "
	danishStopWords = " af at blev da de dem den denne der det dette du eller en er et for fra han har hun hvad hvem " +
		"hvilke hvor hvordan hvorfor hvornår i ikke jeg kan man med men mig min og om på sig skal som til " +
		"var ved vi vil "
	dutchStopWords = " aan als bij dan dat de deze die dit door een en er heb heeft het hij hoe ik in is je kan maar " +
		"met mijn moet naar niet of om ook op te u uit van voor waar waarom wanneer was wat we welke wie " +
		"wordt ze zij zijn "
	frenchStopWords = " a à ai au aux avec c ce ces cet cette combien comment d dans de des du elle elles en est et être " +
		"il ils j je jusqu l la le les leur lorsqu lui m ma mais me mes mon n ne nos notre nous on ont ou " +
		"où par pas peut pour pourquoi puis qu quand que quel quelle quelles quels qui quoi s sa se ses " +
		"son sont sur t te tu un une vos votre vous y "
	germanStopWords = " aber als am an auch auf aus bei bin das dass dem den der des die diese dieser dieses du ein eine " +
		"einem einen einer eines er es für habe haben hat ich ihr im in ist kann man mein meine mich mir " +
		"mit muss nach nicht oder sich sie sind über um und vom von wann war warum was welche welcher " +
		"wenn wer werden wie wir wird wo zu zum zur "
	italianStopWords = " a ai al all alla alle c che chi ci come con cosa d da dal dall dalla degli dei del dell della " +
		"delle di dove e è gli ha ho i il in io l la le lo ma mi mio nel nell nella non o per perché " +
		"posso qual quale quando quanto quest questa questo se si sono su sul sull sulla un una uno "
	norwegianStopWords = " å at av da de den denne der det dette du eller en er et for fra han har hun hva hvem hvilke hvor " +
		"hvordan hvorfor i ikke jeg kan man med meg men min når og om på seg skal som til var ved vi vil "
	portugueseStopWords = " a à ao aos as com como da das de do dos e é ela ele em essa esse esta este eu foi há mas me meu " +
		"minha na não nas no nos o onde os ou para pela pelo por porque posso quais qual quando quanto " +
		"que quem são se ser seu sua tem um uma "
	russianStopWords = " а без бы был была были было в во вы где да для до его ее если есть же за и из или их к как какие " +
		"какой когда кто ли мне можно мой мы на не но о об он она они от по почему при с сколько со так " +
		"то у что чтобы это я "
	spanishStopWords = " a al como cómo con cual cuál cuáles cuando cuándo cuánto de del donde dónde el él ella en es esa " +
		"ese esta está este ha hay la las le lo los me mi mis no o para pero por puedo que qué quien " +
		"quién se ser si son su sus un una unos y yo "
	swedishStopWords = " är att av då de den denna det detta du eller en ett för från han har hon hur i inte jag kan man " +
		"med men mig min när och om på sig ska som till vad var varför vem vi vid vilka vilken "
)
