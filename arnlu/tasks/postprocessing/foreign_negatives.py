"""The sentences of `negatives` for other languages: overheard talk, and then other applications' requests.

A model tells English from its own language too easily, so English ones would leave it too sure of itself.
"""

SENTENCES = {
    "de": """
komm da runter bevor du dir weh tust
entschuldigung ich habe mit meinem Mann gesprochen
hat jemand das Kaninchen gefüttert
und dann hat sie gesagt es war nicht ihre Schuld
Kinder das Essen steht auf dem Tisch
ich glaube da ist jemand an der Tür
wir wollten eigentlich aber dann fing es an zu
also die Sache ist die dass
der Ausschuss legt seinen Bericht im Frühjahr vor
der alte Mann ging langsam den Berg hinauf
dein Schnürsenkel ist offen
sie ist seit Ostern so groß geworden
wie wird das Wetter am Sonntag
reservier einen Tisch für vier Personen
wie viel Geld ist noch auf meinem Konto
ich möchte diese Schuhe zurückgeben
einmal Currywurst mit Pommes bitte
wie bekomme ich Rotwein aus dem Teppich
wann ist das Osmanische Reich untergegangen
bring mir das Jonglieren bei
darf man in der Stadt Bienen halten
wie stimme ich eine Ukulele
wie viele Monde hat der Neptun
wann wird der Müll abgeholt
der Drucker hat schon wieder Papierstau
was fressen Igel
ich brauche ein Angebot für ein neues Dach
erklär mir die Abseitsregel
dürfen Hunde Weintrauben fressen
wo kann ich meinen Reisepass verlängern
mein Knie tut beim Treppensteigen weh
ich suche eine Wohnung mit Balkon
""",
    "es": """
bájate de ahí antes de que te hagas daño
perdona estaba hablando con mi marido
alguien le ha dado de comer al conejo
y luego dijo que no era culpa suya
niños la cena está en la mesa
creo que hay alguien en la puerta
íbamos a ir pero entonces empezó a
bueno lo que pasa es que
la comisión publicará su informe en primavera
el anciano subió despacio la cuesta
llevas los cordones desatados
cuánto ha crecido desde Semana Santa
qué tiempo hará el domingo
reserva una mesa para cuatro esta noche
cuánto dinero me queda en la cuenta
quiero devolver estos zapatos
me pone una hamburguesa con patatas
cómo quito una mancha de vino de la alfombra
cuándo terminó el imperio otomano
enséñame a hacer malabares
es legal tener abejas en la ciudad
cómo se afina un ukelele
cuántas lunas tiene Neptuno
cuándo recogen la basura
la impresora se ha vuelto a atascar
qué comen los erizos
necesito un presupuesto para un tejado nuevo
explícame el fuera de juego
los perros pueden comer uvas
dónde puedo renovar el pasaporte
me duele la rodilla al subir escaleras
busco un piso con balcón
""",
    "fr": """
descends de là avant de te faire mal
pardon je parlais à mon mari
quelqu'un a donné à manger au lapin
et puis elle a dit que ce n'était pas sa faute
les enfants à table
je crois qu'il y a quelqu'un à la porte
on allait le faire mais il s'est mis à
enfin le truc c'est que
la commission rendra son rapport au printemps
le vieil homme montait lentement la colline
ton lacet est défait
elle a tellement grandi depuis Pâques
quel temps fera-t-il dimanche
réserve une table pour quatre ce soir
combien me reste-t-il sur mon compte
je voudrais rendre ces chaussures
un steak frites s'il vous plaît
comment enlever du vin rouge d'un tapis
quand l'empire ottoman a-t-il pris fin
apprends-moi à jongler
a-t-on le droit d'élever des abeilles en ville
comment accorder un ukulélé
combien de lunes a Neptune
quand passent les éboueurs
l'imprimante est encore bloquée
que mangent les hérissons
il me faut un devis pour une nouvelle toiture
explique-moi le hors-jeu
les chiens peuvent-ils manger du raisin
où faire renouveler mon passeport
j'ai mal au genou dans les escaliers
je cherche un appartement avec balcon
""",
    "zh": """
快下来别摔着了
不好意思我在跟我老公说话
有人喂过兔子了吗
然后她说那不是她的错
孩子们吃饭了
好像有人在敲门
我们本来想去的可是后来就
其实这个事情吧就是
委员会将在春天公布调查结果
老人慢慢地走上了山坡
你的鞋带开了
过完年她长高了不少
星期天天气怎么样
订一个今晚四个人的位子
我的银行卡里还有多少钱
我想把这双鞋退了
来一碗牛肉面不要香菜
地毯上的红酒怎么洗掉
奥斯曼帝国是什么时候灭亡的
教我玩杂耍
城里可以养蜜蜂吗
尤克里里怎么调音
海王星有几颗卫星
垃圾什么时候来收
打印机又卡纸了
刺猬吃什么
换个新屋顶要多少钱
越位是什么意思
狗能吃葡萄吗
去哪里换护照
我上楼的时候膝盖疼
我想租一套带阳台的房子
""",
}
